# Usage: process.sh CALLER_PID LOG_FILE SOCKETS
# Describes the daemons' processes, the processes that they may be waiting for, and their log files.
# The most telling facts come first, since this script is killed if it takes too long.
caller=$1 log_file=$2 sockets=$3
most_processes=32 examined=' ' wanted='' awaited=''
cgroup_v2=/sys/fs/cgroup
[ ! -d $cgroup_v2/unified ] || cgroup_v2=$cgroup_v2/unified

# pids_with FIELD REGEX lists the processes of this PID namespace by a field of their status.
pids_with() {
	matches=$(grep -lE "^$1:.($2)\$" /proc/[0-9]*/status)
	[ -z "$matches" ] || grep -L '^NSpid:.[0-9]*[^0-9]' $matches | cut -d/ -f3
}
any_of() { lines $1 | tr '\n' '|' && echo none; }
children_of() { [ -z "$1" ] || pids_with PPid "$(any_of "$1")"; }

# Lists the threads that wait for a pipe or for storage, with the kernel function that they wait in.
waiting_threads() {
	grep -HE 'pipe_write|fifo_open|wait_for_partner|request_wait_answer' "$proc"/task/*/wchan
	for status in $(grep -l '^State:.D' "$proc"/task/*/status); do grep -H '' "${status%status}wchan"; done
}

# identify PID starts no program, so it is quick even on an overloaded node.
identify() {
	read -r stat <"/proc/$1/stat" && say stat "$stat" || return
	while IFS=: read -r _ controller cgroup; do
		case $controller in '' | name=systemd) say cgroup "$cgroup" ;; esac
	done <"/proc/$1/cgroup"
}

describe_state() {
	grep -E '^(Uid|TracerPid):' "$proc/status"
	grep '^Max open files' "$proc/limits"
	# Every busy process has such a thread at times. Only one that is still there a moment later counts.
	threads=$(waiting_threads)
	[ -z "$threads" ] || { sleep 0.2 && waiting_threads | grep -Fx "$threads" | sed 's/.*:/waits /'; }
	while IFS=: read -r _ controller cgroup; do
		case $controller in
		freezer) freezer=/sys/fs/cgroup/freezer${cgroup%/}/freezer.state ;;
		'') freezer=$cgroup_v2${cgroup%/}/cgroup.events ;;
		*) continue ;;
		esac
		[ ! -f "$freezer" ] || ! grep -qxE 'FROZEN|frozen 1' "$freezer" || say frozen "$freezer"
	done <"$proc/cgroup"
}

# describe_file KEY LINK PATH says whether what a link in /proc leads to is still the file at its path.
describe_file() {
	if [ "$2" -ef "$root${3%" (deleted)"}" ]; then
		say "$1" same "$3"
	elif [ -e "$root${3%" (deleted)"}" ]; then
		say "$1" replaced "$3"
	else
		say "$1" gone "$3"
	fi
}

# The link to an open file follows a rename, so only the times of its directories show that it was moved.
describe_directories() {
	dir=$1
	set --
	while dir=${dir%/*} && [ -n "$dir" ]; do set -- "$@" "$dir"; done
	[ ! "$root/" -ef / ] || stat -c 'directory %y|%z|%n' -- "$@"
}

# Of its open files, this describes its output, and the regular files that it may have locked.
describe_files() {
	[ "$root/" -ef / ] || say other-root
	exe=$(readlink "$proc/exe") && describe_file exe "$proc/exe" "$exe"
	# A line has the descriptor's number, "r" if it is open for reading, and its target.
	open=$(ls -ln "$proc/fd/" | sed -n 's/^l\(.\)[^>]* \([0-9][0-9]*\) -> /\2 \1 /p')
	say descriptors "$(lines "$open" | grep -c .)"
	lines "$open" | grep -E '^([12] . |[0-9]+ r )pipe:' | head -n 64 | sed 's/^/pipe /'
	# The many logs of its containers, which come after its own few files, are of no interest.
	lines "$open" | grep -E '^[0-9]+ . /' | grep -vE '^[0-9]+ . /(dev|proc|sys)/|^[0-9]{2,} .*\.log$' | while read -r fd mode target; do
		if [ -f "$proc/fd/$fd" ]; then
			describe_file "file $fd $mode $(stat -L -c %d:%i "$proc/fd/$fd")" "$proc/fd/$fd" "$target"
			grep '^lock:' "$proc/fdinfo/$fd" && describe_directories "$target"
		elif [ -p "$proc/fd/$fd" ] && [ "$fd" -le 2 ]; then
			say pipe "$fd" "$mode" "$target"
		fi
	done | head -n 128
	describe_listeners
}

describe_listeners() {
	grep ' 00010000 ' "$proc/net/unix" | while read -r _ _ _ _ _ _ inode path; do
		case $open in *"socket:[$inode]"*) ;; *) continue ;; esac
		case $path in /*) path=$(resolve "$path") ;; @* | '') continue ;; *) path=$(resolve "$(readlink "$proc/cwd")/$path") ;; esac
		# A bind mount may give the socket another path here.
		lines "$sockets$path" | while read -r socket; do
			[ ! "$root$path" -ef "$socket" ] || say listens here "$socket"
		done | grep . && continue
		if [ -S "$root$path" ] || [ ! "$root/" -ef / ]; then say listens hidden "$path"; else say listens gone "$path"; fi
	done
	[ "$proc/ns/net" -ef /proc/self/ns/net ] || return 0
	grep -h ' 0A ' "$proc/net/tcp" "$proc/net/tcp6" | while read -r _ address _ _ _ _ _ _ _ inode _; do
		case $open in *"socket:[$inode]"*) say port $((0x${address#*:})) ;; esac
	done
}

# examine PID prints a process's facts, once, and leaves them in $facts.
examine() {
	case $examined in *" $1 "*) return 1 ;; esac
	[ "$most_processes" -gt 0 ] || return
	examined="$examined$1 " most_processes=$((most_processes - 1)) proc=/proc/$1 root=/proc/$1/root
	read -r name <"$proc/comm" || return
	facts=$(
		identify "$1"
		describe_state
		# An argument that the limit cuts is dropped, since half a password is not recognized.
		{ head -c 16384 "$proc/cmdline" && echo .; } | tr '\n\0' ' \n' | sed '$d; s/^/arg /'
		if [ -d "$root/" ]; then describe_files; else say denied; fi
	)
	# The facts of a process that has ended meanwhile are incomplete.
	[ -d "$proc" ] || return
	section process "$1"
	lines "$facts"
}
fact() { lines "$facts" | sed -n "s/^$1 //p"; }

# Prints the file that the command of the process just examined leads to, if that is no longer its executable,
# as after a rename or a new link.
describe_program() {
	program=$(fact arg | head -n 1)
	case $program in
	/*) ;;
	*/*) program=$(resolve "$proc/cwd/$program") ;;
	*) program=$(PATH=$(tr '\0' '\n' <"$proc/environ" | sed -n 's/^PATH=//p') && command -v -- "$program") ;;
	esac
	[ "$root/" -ef / ] && [ -f "$program" ] && [ ! "$program" -ef "$proc/exe" ] || return 0
	say program "$(stat -c '%z|%n' -- "$program")"
}

# Prints the config of the process that was just examined.
describe_config() {
	default_configs "$name"
	named=$(fact arg | sed -nE '/^--?(c|config|config-file)$/{n;p;}; s/^--?(c|config|config-file)=//p' | tail -n 1)
	case $named in /* | '') ;; *) named=$(resolve "$proc/cwd/$named") ;; esac
	if [ -n "$named" ]; then
		files=$([ -f "$named" ] && config_files "$named")
	else
		files=$(config_files $configs)
	fi || {
		section unreadable-config "$1"
		return
	}
	section config "$1"
	lines "$files" | while read -r file; do [ -z "$file" ] || stat -L -c '@ %y %n' "$file"; done
	print_configs "$files"
}

# Prints the log of the process that was just examined: the first of the descriptors that match a pattern.
describe_output() {
	fact file | grep -E "^$2 " | sort -rn | head -n 1 | while read -r fd _ _ state target; do
		[ "$state" = same ] || target=$proc/fd/$fd
		print_log "$1" "$target" "$proc/fd/$fd"
	done
}

# Adds to $wanted the pipes and files of the process that was just examined, to find who else has them open.
want_shared_files() {
	wanted=$wanted$(fact 'pipe [12] .' && fact 'file [0-9]* . [0-9:]* same' | sed 's,.*/,/,')$newline
}

# Lists the processes that have a descriptor whose target contains a line of $1. Of a pipe, only its readers count.
holders_of() {
	patterns=$(lines "$1" | grep .) || return 0
	ls -ln /proc/[0-9]*/fd/ /dev/null | grep -F "/fd/:$newline$patterns" | grep -v '^l-.* pipe:' |
		sed -n '/^\/proc\//{s,^/proc/\([0-9]*\)/.*,\1,;h;}; /^l/{g;p;}' | uniq
}

list_daemons() {
	daemons=$(pids_with Name "$catalog_processes")
	for pid in $daemons; do
		section process "$pid"
		identify "$pid"
	done
	# A /proc that hides other users' processes hides PID 1 too.
	[ ! -e /proc/1/stat ] || section all-daemons
}

examine_daemons() {
	served=''
	for pid in $daemons; do
		examine "$pid" || continue
		served=$served$(fact 'listens here')$newline
		want_shared_files
		awaited=$awaited$(fact 'pipe [0-9]* r')$newline
		# It may be the main process of a unit that the catalog does not know.
		fact cgroup | sed -nE 's,.*/([A-Za-z0-9@_.-]+\.service)$,unit \1,p'
		describe_program
		describe_config "$pid"
		describe_output "$pid" '[12]'
		# Its arguments may name the socket of a runtime that it depends on.
		fact arg | sed -n 's,^[^/]*/*\(/.*\.sock\)$,\1,p' | while read -r socket; do describe_socket related "$socket"; done
	done
}

# For a daemon that is gone.
describe_leftovers() {
	if [ -n "$log_file" ] && ! print_log named "$log_file" "$log_file"; then
		if [ -e "$log_file" ] && [ ! -r "$log_file" ]; then section named-log cannot be read; fi
		if [ -e "$log_file" ] && [ ! -f "$log_file" ]; then section named-log is not a regular file; fi
		if [ ! -e "$log_file" ]; then section named-log does not exist; fi
	fi
	for file in $catalog_logs; do
		# Anybody can put a link in /tmp.
		case $file in /tmp/*) [ ! -L "$file" ] || continue ;; esac
		print_log usual "$file" "$file"
	done
	for file in $catalog_pid_files; do
		[ -f "$file" ] && pid=$(head -c 16 "$file") || continue
		case $pid in '' | *[!0-9]*) continue ;; esac
		section pid-file "$pid" "$file"
		grep -E '^(Name|State|Tgid):' "/proc/$pid/status"
	done
	section installed
	PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
	for program in $catalog_programs; do command -v "$program" >/dev/null && say "$program"; done
}

# A forwarder, or a daemon under another name, may be what listens.
examine_other_servers() {
	# A shell reads slowly, so grep first leaves out the sockets of other names.
	listeners=$(grep ' 00010000 .* /' /proc/net/unix | grep -F "$(lines "$sockets" | sed -n 's,.*/,/,p' && echo /dev/null)" | while read -r _ _ _ _ _ _ inode path; do
		case $newline$served in *"$newline$path$newline"* | *"$newline${path#/var}$newline"*) continue ;; esac
		case $newline$sockets in *"$newline$path$newline"* | *"$newline${path#/var}$newline"*) lines "socket:[$inode]" ;; esac
	done)
	for pid in $(holders_of "$listeners"); do
		[ "$pid" != "$caller" ] && examine "$pid" && describe_output "$pid" '[12]'
	done
}

# Lists the children whose output a daemon reads. It does not wait for the others, such as shims and proxies.
awaited_children() {
	pipes=$(lines "$awaited" | grep .) || return 0
	outputs=$(children_of "$daemons" | sed 's,.*,/proc/&/fd/1 /proc/&/fd/2,')
	[ -z "$outputs" ] || ls -ln $outputs | grep -F "$pipes" | sed 's,.* /proc/\([0-9]*\)/fd/.*,\1,' | uniq
}

# A daemon may be waiting for a program that it ran, for a lock, or for the reader of its output.
examine_relatives() {
	[ -n "$daemons" ] || return 0
	children=$(awaited_children)
	for pid in $children $(children_of "$children"); do
		examine "$pid" && want_shared_files
	done
	# containerd runs runc through a shim, which is no longer its child.
	for pid in $(pids_with Name 'runc|crun'); do
		examine "$pid" && examine "$(sed -n 's/^PPid:.//p' "/proc/$pid/status")"
	done
	for pid in $(holders_of "$wanted"); do
		examine "$pid" || continue
		case $name in tee | cat) describe_output "$pid" '[0-9]+ -' ;; esac
	done
}

# The start time of this shell, in ticks, is the present on the clock of the other processes.
read -r stat </proc/self/stat && read -r uptime _ </proc/uptime || exit
section clock "$uptime"
lines "$stat"
stat -L -c %y /proc/self/fdinfo
cat /proc/1/stat
list_daemons
for socket in $catalog_dependencies; do describe_socket related "$socket"; done
examine_daemons
describe_leftovers
examine_other_servers
examine_relatives
