# Usage: bridge.sh PERL_SCRIPT IDLE_SECONDS SOCKET...
# Reports the sockets whenever their states change, until one accepts. Given that one's index on stdin,
# it joins stdin and stdout to it. It ends on EOF, and after IDLE_SECONDS with no traffic.
relay=$1 idle=$2
shift 2

if perl -MSocket -MFcntl -e 1 2>/dev/null; then exec perl -e "$relay" "$idle" "$@"; fi

tool=
if command -v socat >/dev/null; then
	case $(printf %s "$@") in
	*[!A-Za-z0-9/._-]*) ;; # socat would read such a path as options
	*) tool=socat ;;
	esac
fi
if [ -z "$tool" ]; then
	case $(nc -h 2>&1) in
	*-N*-U*) tool=nc ;; # the OpenBSD one, which passes EOF on
	*) printf "@runtimewait\tnobridge\n" && exit ;;
	esac
fi

try() {
	if [ $tool = socat ]; then socat -u /dev/null "UNIX-CONNECT:$1,nonblock"; else nc -z -U "$1"; fi 2>/dev/null
}

# The search goes to the background, so that this shell sees EOF.
{
	trap exit TERM # a trap waits for the sleep, which would otherwise be orphaned
	tries=$((idle * 20)) last=
	while [ $tries -gt 0 ]; do
		report=@runtimewait
		for socket; do
			look "$socket"
			[ "$state" != open ] || try "$socket" || state=refused
			report="$report	$state"
			[ "$state" != open ] || break
		done
		[ "$report" = "$last" ] || printf "%s\n" "$report"
		[ "$state" != open ] || break
		last=$report tries=$((tries - 1))
		sleep 0.05 || break
	done
	while [ $tries -gt 0 ] && sleep 0.05; do tries=$((tries - 1)); done
	kill $$
} &
searcher=$!
read -r chosen
kill $searcher
wait
[ -n "$chosen" ] || exit
shift "$chosen"
if [ $tool = socat ]; then exec socat -t 0.1 -T "$idle" - "UNIX-CONNECT:$1"; fi
exec nc -N -w "$idle" -U "$1"
