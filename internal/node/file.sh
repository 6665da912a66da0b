# Usage: file.sh lstat|stat|read PATH LIMIT
# Reports what PATH is. A link's target, or for "read" the content or the entries, follow.
say() { printf "@runtimewait\t%s\n" "$1"; }

if [ "$1" = lstat ] && [ -L "$2" ]; then
	say link && readlink "$2"
elif [ ! -e "$2" ]; then
	look "$2"
	say "${state%% *}"
elif [ "$1" != read ]; then
	if [ -d "$2" ]; then say folder; else say file; fi
elif [ ! -r "$2" ]; then
	say denied
elif [ -d "$2" ]; then
	say folder && ls -1A "$2/"
elif [ -f "$2" ]; then
	say file && head -c "$3" "$2"
else
	say file
fi
