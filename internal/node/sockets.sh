# Shared by the other scripts. A report is the marker, then a tab before each socket's state.
export LC_ALL=C

# Sets $state for the socket $1 as far as its file tells: "open" if it is worth connecting to.
look() {
	if [ -S "$1" ]; then
		state=open
		[ -w "$1" ] || denied "$1"
	elif [ -d "$1" ]; then
		state=directory
	elif [ -e "$1" ]; then
		state="file"
	else
		state=missing
		parent=${1%/*}
		while [ -n "$parent" ] && [ ! -e "$parent" ]; do parent=${parent%/*}; done
		[ ! -d "$parent" ] || [ -x "$parent" ] || denied "$parent" "the directory $parent has "
	fi
}

# shellcheck disable=SC2034 # the scripts that include this one read state
denied() {
	state="denied $2$(stat -L -c "owner %U:%G, mode %a" "$1" 2>/dev/null); the caller is $(id -un), in groups $(id -Gn)"
}

# Prints what changes when the daemon on the socket $1 restarts. systemd may own Docker's socket, which then stays.
instance() {
	times=$(stat -L -c "%i %w|%y" "$1" 2>/dev/null || ls -Li "$1" 2>/dev/null)
	# The time of creation is enough where it is known. A touch changes the other.
	case $times in *:*"|"*) times=${times%|*} ;; esac
	printf %s "$times"
	case $1 in */docker.sock) printf " %s" "$(cat "${1%.sock}.pid" 2>/dev/null)" ;; esac
}

# Prints the current Docker context, and its socket if it exists. Of another address, which may hold a password, only the scheme.
docker_context() {
	[ -f ~/.docker/config.json ] || return 0
	context=$(sed -n 's/.*"currentContext" *: *"\([^"]*\)".*/\1/p' ~/.docker/config.json)
	printf " %s" "$context"
	id=$(printf %s "$context" | sha256sum)
	sed -nE 's/.*"Host" *: *"(unix:[^"]*|[a-z0-9]+).*/ \1/p' ~/.docker/contexts/meta/"${id%% *}"/meta.json
}

# Reports the file $1 in hexadecimal and the Docker context, if a file is named. One that is not there is empty.
report_config() {
	[ -n "$1" ] || return 0
	content=
	if [ -f "$1" ]; then
		content=denied
		[ ! -r "$1" ] || content=$(od -An -v -tx1 -N16384 "$1" 2>/dev/null | tr -d " \n")
	fi
	printf "@runtimewait\tconfig %s%s\n" "$content" "$(docker_context 2>/dev/null)"
}
