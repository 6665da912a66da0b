#!/bin/sh
# The docker that kind finds. --privileged fails on a machine that lacks any one capability, and would give the nodes
# the machine's devices. Our node also needs no kernel modules, which the lab's read-only /usr may not have.
command=$1
for arg; do
	shift
	case $command,$arg in
	run,--privileged) set -- "$@" --cap-add SYS_ADMIN --cap-add NET_ADMIN ;;
	exec,--privileged) ;;
	run,/lib/modules:*) set -- "$@" /lib/modules ;;
	*) set -- "$@" "$arg" ;;
	esac
done
exec /usr/bin/docker "$@"
