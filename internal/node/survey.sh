# Usage: survey.sh SOCKET...
# Reports the sockets up to the first that exists, and for that one what a restart would change.
report=@runtimewait
for socket; do
	look "$socket"
	[ "$state" != open ] || state="open $(stat -L -c "%i %y" "$socket" 2>/dev/null)"
	case $state$socket in
	open*/docker.sock) state="$state $(cat "${socket%.sock}.pid" 2>/dev/null)" ;; # systemd may own the socket
	esac
	report="$report	$state"
	case $state in open*) break ;; esac
done
printf "%s\n" "$report"
