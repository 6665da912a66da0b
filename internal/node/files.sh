# Usage: files.sh BOUNDARY LIMIT [lstat|stat|read|server PATH | version PROGRAM | inotify COUNT]...
# For each path, prints a line that says what it is, and then a link's target or, for "read", at most
# LIMIT bytes of the content or the entries. BOUNDARY comes first, and after each answer.
boundary=$1 limit=$2
shift 2
exec 2>/dev/null

# Prints the process that listens on the socket $1, and its status. systemd also holds a socket that
# it made, so PID 1 counts only if no other process does.
server() {
	inodes='' found=0
	while read -r _ _ _ flags _ _ inode path; do
		[ "$flags" = 00010000 ] && [ "$path" -ef "$1" ] && inodes="$inodes $inode"
	done </proc/net/unix
	for inode in $inodes; do
		# shellcheck disable=SC2012,SC2086 # not every find can print a link's target, and an inode is a number
		for pid in $(ls -l /proc/[0-9]*/fd/ /dev/null | sed -n "s|^/proc/||p; /socket:.$inode.\$/s/.*/holds/p"); do
			case $pid in
			holds) [ $found -gt 1 ] || found=$last ;;
			*) last=${pid%%/*} ;;
			esac
		done
	done
	echo "$found"
	cat "/proc/$found/status"
}

# Prints what the program $1 says for --version.
version() {
	command -v "$1" >/dev/null || { echo missing && return; }
	set -- "$1" --version
	# Only GNU's timeout has this option. busybox's would leave an orphan, and so a zombie where PID 1 does not reap.
	! timeout --foreground 1 true || set -- timeout 10 "$@"
	echo file
	"$@" </dev/null | head -c 256
}

# Prints how many of $1 inotify instances root can open.
# shellcheck disable=SC2154 # batch.go sets inotify_script
inotify() {
	if [ "$(id -u)" != 0 ]; then
		echo denied
	elif ! command -v perl >/dev/null; then
		echo "failed the node has no perl"
	elif count=$(PERL5OPT='' perl -e "$inotify_script" "$1"); then
		printf "file\n%s" "$count"
	else
		echo "failed perl cannot call inotify_init1 on the node"
	fi
}

# shellcheck disable=SC2012 # the names are only listed, and not every node has find
answer() {
	if [ "$1" = lstat ] && [ -L "$2" ]; then
		echo link && readlink "$2"
	elif [ ! -e "$2" ]; then
		look "$2"
		# A link in another user's /proc/PID, such as root, cannot be followed.
		case $2 in /proc/[0-9]*/*) process=${2#/proc/} && process=/proc/${process%%/*} && [ -d "$process" ] && [ ! -e "$process/root" ] && state=denied ;; esac
		echo "${state%% *}"
	elif [ "$1" = read ] && [ ! -r "$2" ]; then
		echo denied
	elif [ -d "$2" ]; then
		echo directory
		[ "$1" != read ] || ls -1A "$2/" | head -c "$limit"
	elif [ ! -f "$2" ]; then
		echo other
	elif [ "$1" = read ]; then
		echo file && head -c "$limit" "$2"
	else
		printf "file " && ls -Ldn "$2"
	fi
}

printf "\n%s\n" "$boundary"
while [ $# -gt 1 ]; do
	case $1 in
	server | version | inotify) "$1" "$2" ;;
	*) answer "$1" "$2" || printf "\n@runtimewait\tfailed" ;;
	esac
	printf "\n%s\n" "$boundary"
	shift 2
done
