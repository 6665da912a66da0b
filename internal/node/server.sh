# Usage: server.sh SOCKET
# Reports the process that listens on SOCKET. systemd also holds a socket that it made, so
# PID 1 counts only if no other does.
inodes=
while read -r _ _ _ flags _ _ inode path; do
	[ "$flags" = 00010000 ] && [ "$path" -ef "$1" ] && inodes="$inodes $inode"
done </proc/net/unix

found=0
for inode in $inodes; do
	for pid in $(ls -l /proc/[0-9]*/fd/ /dev/null 2>/dev/null | sed -n "s|^/proc/||p; /socket:.$inode.\$/s/.*/holds/p"); do
		case $pid in
		holds) [ $found -gt 1 ] || found=$last ;;
		*) last=${pid%%/*} ;;
		esac
	done
done
printf "@runtimewait\t%s\n" "$found"
