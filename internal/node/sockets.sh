# Shared by bridge.sh and survey.sh. A report is the marker, then a tab before each socket's state.
export LC_ALL=C

# Sets $state for the socket $1 as far as its file tells: "open" if it is worth connecting to.
look() {
	if [ -S "$1" ]; then
		state=open
		[ -w "$1" ] || denied "$1"
	elif [ -d "$1" ]; then
		state=folder
	elif [ -e "$1" ]; then
		state=file
	else
		state=missing
		parent=${1%/*}
		while [ -n "$parent" ] && [ ! -e "$parent" ]; do parent=${parent%/*}; done
		[ ! -d "$parent" ] || [ -x "$parent" ] || denied "$parent" "the folder $parent has "
	fi
}

denied() {
	state="denied $2$(stat -L -c "owner %U:%G, mode %a" "$1" 2>/dev/null); the caller is $(id -un), in groups $(id -Gn)"
}
