# Usage: gather.sh DAEMON_NAMES LOG_FILE SOCKET...
# Describes the sockets, and then asks the three sources: processes, log files and systemd.
# shellcheck disable=SC2034 # the scripts are joined into one
daemon_names=$1 log_file=$2
shift 2
read -r proc_pid _ </proc/self/stat || exit
# If /proc belongs to another PID namespace, its numbers mean other processes here, so none may be used.
[ "$proc_pid" = $$ ] || pids_with() { false; }

# kill_leaves PID kills the descendants that have no child, so that each is reaped by its own parent.
kill_leaves() {
	kill -STOP "$1" || return # it must not start a child between the listing and the kill
	children=$(pids_with PPid "$1")
	[ -n "$children" ] || kill -KILL "$1"
	kill -CONT "$1"
	for child in $children; do kill_leaves "$child"; done
}

# limited SECONDS COMMAND... ends a command that hangs, since nobody else may be able to.
# timeout(1) would orphan processes, which stay as zombies where PID 1 does not reap them.
limited() {
	sleep "$1" &
	timer=$!
	shift
	(
		trap exit TERM # it acts once the running command has ended
		"$@"
		kill -KILL $timer
	) &
	worker=$!
	if wait $timer; then
		kill $worker
		for _ in 1 2 3 4 5 6 7 8; do kill_leaves $worker && sleep 0.1; done
		kill -KILL $worker
	fi
	wait $worker
}

{
	limited 4 ask_processes "$@"
	limited 4 ask_systemd "$@"
} | head -c 1048576
