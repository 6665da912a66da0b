# Usage: gather.sh SOCKET...
# Prints the sections that report.go parses, and only reads. Command sets $table, whose
# rows are: a service, its socket unit or "-", its log file or "-", and its config files.
export LC_ALL=C SYSTEMD_COLORS=0 SYSTEMD_URLIFY=0
exec </dev/null 2>/dev/null
newline='
'
properties=Id,LoadState,ActiveState,SubState,Result,Type,NRestarts,Job,After,UnitFileState,Listen,Triggers,ExecStart,Environment
properties=$properties,ExecMainStartTimestampMonotonic,ActiveEnterTimestampMonotonic,ActiveExitTimestampMonotonic

section() { printf '\n@runtimewait-service %s\n' "$*"; }
lines() { printf '%s\n' "$@"; }
clock() { IFS=. read -r now _ </proc/uptime; }
# Nobody may be able to kill this script, so whatever can hang shares one deadline.
bounded() { clock && [ "$now" -lt "$deadline" ] && timeout -s KILL $((deadline - now)) "$@"; }
ctl() { bounded systemctl "--$scope" --no-pager --no-ask-password --no-legend --full "$@"; }
root_of() { cut -d' ' -f3-5 "/proc/$1/mountinfo" | grep ' /$'; }
columns() { lines "$table" | sed 's/^/ /' | grep -F " $1 " | head -n 1 | cut -c2- | cut -d' ' -f"$2"; }

sockets() {
	for socket; do
		path=$(readlink -m -- "$socket" || readlink -f -- "$socket" || lines "$socket")
		case $path in *"$newline"* | [!/]*) continue ;; esac
		case $path in "$XDG_RUNTIME_DIR"/*) [ ! -S "$XDG_RUNTIME_DIR/systemd/private" ] || scopes='system user' ;; esac
		paths=$paths$path$newline
		if [ -S "$path" ]; then section socket present "$path"; else section socket absent "$path"; fi
		# The mounts at the socket or above it, short of a top-level directory.
		dirs=" $path "
		while path=${path%/*} && [ -n "${path%/*}" ]; do dirs="$dirs$newline $path "; done
		cut -d' ' -f4-6 /proc/self/mountinfo | grep -F "$dirs"
	done
}

# The cgroups of the daemons in this PID namespace, which show whether a unit started them.
processes() {
	for status in $(bounded grep -lE "^Name:.($daemons)\$" /proc/[0-9]*/status); do
		grep -q '^NSpid:.[0-9]*[^0-9]' "$status" && continue
		read -r name <"${status%status}comm" && section process "$name" && cat "${status%status}cgroup"
	done
}

# The config files that a service's command line names, or else its usual ones, and its environment files.
settings() {
	configs=$(columns "$1" 4-)
	[ "$scope" = system ] || configs=${XDG_CONFIG_HOME:-$HOME/.config}/${configs#/etc/}
	start=$(ctl show -p ExecStart,EnvironmentFiles -- "$1") || return
	named=$(lines "$start" | sed -nE 's,sh -c , ,; s,^ExecStart=.* (-c|--config|--config-file)[= ](/[^ ]+).*,\2,p')
	section settings "$scope" "$1"
	for file in ${named:-$configs} $(lines "$start" | sed -nE 's,^EnvironmentFiles?=(/[^ ]+).*,\1,p'); do
		if [ -f "$file" ] && [ ! -r "$file" ] || { [ -d "${file%/*}" ] && [ ! -x "${file%/*}" ]; }; then
			section unreadable "$scope" "$1"
			return
		fi
		[ -f "$file" ] || continue
		# containerd's imports are patterns.
		bounded grep -hv '^[[:space:]]*#' "$file" $(grep '^imports' "$file" | grep -oE "/[^\"']+") | head -c 65536
	done
}

units() {
	listening=$(ctl list-sockets --all) && jobs=$(ctl list-jobs) || return
	listening=$(lines "$listening" | sed 's,^/var/run/,/run/,' | while read -r path names; do
		case $newline$paths in *"$newline$path$newline"*) lines "$names" ;; esac
	done)
	names=$(lines $listening $(lines "$table" | cut -d' ' -f1,2) | grep -E '\.(service|socket)$')
	shown=$(ctl show -p "$properties" -- $names init.scope) || return
	section units "$scope"
	lines "$shown"
	jobs=$(lines "$jobs" | sed -nE 's/^ *[0-9]+ +([^ ]+).*/\1/p')
	section jobs "$scope"
	[ -z "$jobs" ] || ctl show -p Id,ActiveState,After -- $jobs || return
	for unit in $(lines "$shown" | grep -E '^(Id|LoadState)=' | sed -n '/^Id=/h; /^LoadState=not-found/d; /^LoadState=/{g; s/^Id=//p;}'); do
		case "$installed " in *" $scope:$unit "*) continue ;; esac
		case $unit in *.scope) continue ;; *.service) settings "$unit" || return ;; esac
		installed="$installed $scope:$unit"
	done
	clock
	[ "$now" -lt "$deadline" ] && section answered "$scope"
}

# A Go stack trace is left out, so that it does not crowd out the panic before it.
logs() {
	frames='([[:space:]]|goroutine [0-9]|created by |[^ ]+\(.*\)$|$)'
	case $1 in system) match=--unit ;; *) match=--user-unit ;; esac
	section journal "$1" "$2"
	bounded journalctl --no-pager --quiet --all --boot --reverse --lines 2000 --output short-monotonic "$match=$2" |
		grep -avE "^[^]]*\][^]]*\]: $frames" | head -c 262144
	log=$(columns "$2" 3 | grep '^/') && written=$(stat -L -c %Y "$log") && clock || return
	section file "$1" "$2" $((now - $(date +%s) + written)) "$log"
	bounded tail -c 1048576 "$log" | grep -avE "^$frames" | tail -c 65536
}

gather() {
	clock || return
	deadline=$((now + 4)) scopes=system paths='' installed=''
	XDG_RUNTIME_DIR=/run/user/$(id -u)
	export XDG_RUNTIME_DIR
	sockets "$@"
	# A container can see its host's /run, and even its processes. That systemd is not this node's.
	read -r init </proc/1/comm && [ "$init" = systemd ] && [ -d /run/systemd/system ] || return
	[ "$(root_of 1)" = "$(root_of self)" ] || return
	section systemd "$XDG_RUNTIME_DIR" "$scopes"
	processes
	for scope in $scopes; do units; done
	section uptime "$(cut -d' ' -f1 /proc/uptime)"
	for unit in $installed; do logs "${unit%%:*}" "${unit#*:}"; done
}

gather "$@" | head -c 1048576
