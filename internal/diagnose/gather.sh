# Usage: gather.sh PROCESS_SCRIPT LOG_FILE SOCKET...
# Describes the sockets, and then asks the three sources: processes, log files and systemd.
clock() { IFS=. read -r now _ </proc/uptime; }
# Nobody may be able to kill this script, so whatever can hang has a deadline.
bounded() { clock && [ "$now" -lt "$deadline" ] && timeout -s KILL $((deadline - now)) "$@"; }

gather() {
	process_script=$1 log_file=$2 scopes=system paths=''
	shift 2
	XDG_RUNTIME_DIR=/run/user/$(id -u)
	export XDG_RUNTIME_DIR
	for socket; do
		describe_socket socket "$socket"
		case $path in *"$newline"*) continue ;; esac
		case $path in "$XDG_RUNTIME_DIR"/*) [ ! -S "$XDG_RUNTIME_DIR/systemd/private" ] || scopes='system user' ;; esac
		paths=$paths$path$newline
	done

	# A look at /proc or at a log can hang too, so that part runs in a shell of its own.
	clock || return
	deadline=$((now + 3))
	processes=$(bounded sh -c "$process_script" "$0" "$PPID" "$log_file" "$paths" | head -c 524288 && echo .)
	printf %s "${processes%.}"

	clock
	deadline=$((now + 4))
	ask_systemd "$(lines "$processes" | sed -n 's/^unit //p')"
}

gather "$@" | head -c 1048576
