# What the other scripts share. They only read, and print the sections that report.go parses.
# shellcheck disable=SC2034,SC2086 # the scripts are joined into one, and split their lists on purpose
export LC_ALL=C TZ=UTC0 SYSTEMD_COLORS=0 SYSTEMD_URLIFY=0
exec </dev/null 2>/dev/null
newline='
'
# A Go stack trace is left out of a log, so that it does not crowd out the panic before it.
frames='([[:space:]]|goroutine [0-9]|created by |[^ ]+\(.*\)$|$)'
# One frame is kept, as "runtimewait-frame FUNCTION": the running goroutine's innermost one outside the standard library.
goroutine='goroutine [0-9]' running='.*\[running' module_frame='([^ /]+\.[^ /]+\/[^ ]+)\([^()]*\)$'

lines() { printf '%s\n' "$@"; }
# say prints only the first line, so that a file's name cannot add lines to the report.
say() {
	said="$*"
	lines "${said%%"$newline"*}"
}
section() { echo && say "@runtimewait-service $*"; }
resolve() { readlink -m -- "$1" || readlink -f -- "$1" || lines "$1"; }
# pids_with FIELD REGEX lists processes by a field of their status.
pids_with() { grep -lE "^$1:.($2)\$" /proc/[0-9]*/status | cut -d/ -f3; }

# is_resolved PATH spares a readlink for each of the many well-known sockets.
is_resolved() {
	case $1 in [!/]* | */ | *//* | */. | */./* | */.. | */../*) return 1 ;; esac
	part=$1
	while [ -n "$part" ]; do
		[ ! -L "$part" ] || return 1
		part=${part%/*}
	done
}

# describe_socket SECTION SOCKET also sets $path. It fails for a path that cannot be reported.
describe_socket() {
	path=$2
	case $path in tcp://*) ;; *) is_resolved "$path" || path=$(resolve "$path") ;; esac
	case $path in *"$newline"*) return 1 ;; /* | tcp://*) ;; *) return 1 ;; esac
	if [ -S "$path" ]; then section "$1" present "$path"; else section "$1" absent "$path"; fi
	[ ! -S "$path" ] || stat -c 'made %y' "$path"
	# The mounts at the socket or above it, short of a top-level directory.
	dir=$path dirs=" $path " outermost=$path
	while dir=${dir%/*} && [ -n "${dir%/*}" ] && [ "$dir" != tcp: ]; do dirs="$dirs$newline $dir " outermost=$dir; done
	[ ! -e "$outermost" ] || grep -F "$dirs" /proc/self/mountinfo || true
}

# config_files FILE... lists those that exist, and the files that they import. It fails if one cannot be read.
config_files() {
	for file; do
		[ ! -d "${file%/*}" ] || [ -x "${file%/*}" ] || return
		[ -f "$file" ] || continue
		[ -r "$file" ] || return
		lines "$file"
		# containerd's imports are patterns, which may be relative to the file.
		patterns=$(sed -n '/^[[:space:]]*imports *=/,$p' "$file" | sed 's/#.*//; /]/q' | grep -oE "[\"'][^\"']+[\"']" | tr -d "\"'")
		for pattern in $patterns; do
			case $pattern in /*) ;; *) pattern=${file%/*}/$pattern ;; esac
			for import in $pattern; do [ ! -f "$import" ] || lines "$import"; done
		done
	done
}

# print_configs LIST takes the output of config_files.
print_configs() {
	lines "$1" | while read -r file; do
		[ ! -f "$file" ] || head -c 65536 "$file" | grep -avE '^([[:space:]]*#|@)'
	done | head -c 65536
}

# print_log OWNER NAME FILE prints the end of a log. Reading a pipe, a terminal or /proc/kmsg would take
# the lines from their real reader, so only a regular file that has a size is read.
print_log() {
	[ -f "$3" ] && [ -s "$3" ] && [ -r "$3" ] || return
	size=$(stat -L -c %s -- "$3") first=1
	[ "$size" -le 1048576 ] || first=2 # the first line is cut, perhaps inside a password
	section log "$1" "$2"
	stat -L -c %y -- "$3"
	tail -c 1048576 <"$3" | tail -n +$first |
		sed -E "/^$goroutine$running/,/^\$|^$module_frame/s/^$module_frame/runtimewait-frame \\1/" |
		grep -avE "^(@|$frames)" | tail -c 32768
}
