# Usage: bridge.sh PERL_SCRIPT IDLE_SECONDS CRICTL_CONFIG SOCKET...
# Reports the config and the sockets when they change, and twice a second as a heartbeat, until a socket accepts.
# Given that one's index on stdin, it joins stdin and stdout to it, for as long as the socket's file and the config stay the same.
# It ends on EOF, and after IDLE_SECONDS with no traffic. A line with only a dot is traffic, and nothing else.
relay=$1 idle=$2 config=$3
shift 3

if command -v perl >/dev/null; then
	unset PERL_UNICODE PERLIO PERL5OPT # they would make perl treat bytes as text
	perl -e "$relay" "$idle" "$config" "$@"
	case $? in 99 | 126 | 127) ;; *) exit ;; esac
fi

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
			if [ "$state" = open ]; then
				if try "$socket"; then state="open $(instance "$socket")"; else state=refused; fi
			fi
			report="$report	$state"
			case $state in open*) break ;; esac
		done
		if [ "$report" != "$last" ] || [ $((tries % 10)) = 0 ]; then
			report_config "$config"
			printf "%s\n" "$report"
		fi
		case $state in open*) break ;; esac
		last=$report tries=$((tries - 1))
		sleep 0.05 || break
	done
	while [ $tries -gt 0 ] && sleep 0.05; do tries=$((tries - 1)); done
	kill $$
} &
searcher=$!
while read -r chosen && [ "$chosen" = . ]; do :; done
kill $searcher
wait
[ -n "$chosen" ] || exit
shift "$chosen"

files() {
	ls -Li "$1"
	report_config "$config"
}
connected=$(files "$1")
exec 3<&0
if [ $tool = socat ]; then socat -t 0.1 -T "$idle" - "UNIX-CONNECT:$1" <&3 & else nc -N -w "$idle" -U "$1" <&3 & fi
joined=$!
{
	trap exit TERM
	while sleep 0.2 && [ "$(files "$1")" = "$connected" ]; do :; done
	kill $joined
} >/dev/null 2>&1 &
watcher=$!
wait $joined
kill $watcher 2>/dev/null
wait
