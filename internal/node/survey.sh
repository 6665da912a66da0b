# Usage: survey.sh CRICTL_CONFIG SOCKET...
# Reports the config, and the sockets up to the first that exists.
report_config "$1"
shift
report=@runtimewait
for socket; do
	look "$socket"
	[ "$state" != open ] || state="open $(instance "$socket")"
	report="$report	$state"
	case $state in open*) break ;; esac
done
printf "%s\n" "$report"
