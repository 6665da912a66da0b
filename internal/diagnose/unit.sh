# The functions of gather.sh that ask systemd.
properties=Id,LoadState,ActiveState,SubState,Result,Type,NRestarts,MainPID,Job,After,UnitFileState,Listen,Triggers,ExecStart,Environment
properties=$properties,ExecStartPre,ExecStartPost,Requires,BindsTo,NeedDaemonReload
properties=$properties,ExecMainStartTimestampMonotonic,ActiveEnterTimestampMonotonic,ActiveExitTimestampMonotonic

ctl() { bounded systemctl "--$scope" --no-pager --no-ask-password --no-legend --full "$@"; }
root_of() { cut -d' ' -f3-5 "/proc/$1/mountinfo" | grep ' /$'; }

# Prints the catalog's units. One that was installed under a name of its own is found by its file.
known_units() (
	set -f
	for unit in $catalog_units; do
		set +f
		case $unit in
		*\**) for file in /etc/systemd/system/$unit /run/systemd/system/$unit; do [ ! -f "$file" ] || lines "${file##*/}"; done ;;
		*) lines "$unit" ;;
		esac
	done
)

# Prints the config files that a service's command line names, or else its usual ones, and its environment files.
settings() {
	default_configs "$1"
	[ "$scope" = system ] || configs=${XDG_CONFIG_HOME:-$HOME/.config}/${configs#/etc/}
	start=$(ctl show -p ExecStart,EnvironmentFiles -- "$1") || return
	named=$(lines "$start" | sed -nE 's,sh -c , ,; s,^ExecStart=.* (-c|--config|--config-file)[= ](/[^ ]+).*,\2,p')
	if files=$(config_files ${named:-$configs} $(lines "$start" | sed -nE 's,^EnvironmentFiles?=(/[^ ]+).*,\1,p')); then
		section settings "$scope" "$1"
		print_configs "$files"
	else
		section unreadable "$scope" "$1"
	fi
}

# units OTHER_UNITS
units() {
	listening=$(ctl list-sockets --all) && jobs=$(ctl list-jobs) || return
	listening=$(lines "$listening" | sed 's,^/var/run/,/run/,' | while read -r path names; do
		case $newline$paths in *"$newline$path$newline"*) lines "$names" ;; esac
	done)
	names=$(lines $listening "$(known_units)" "$1" | grep -E '\.(service|socket)$')
	shown=$(ctl show -p "$properties" -- $names init.scope) || return
	section units "$scope"
	lines "$shown"
	jobs=$(lines "$jobs" | sed -nE 's/^ *[0-9]+ +([^ ]+).*/\1/p')
	section jobs "$scope"
	[ -z "$jobs" ] || ctl show -p Id,ActiveState,After -- $jobs || return
	section broken "$scope"
	ctl list-units --all --plain --state=failed,not-found,masked
	for unit in $(lines "$shown" | grep -E '^(Id|LoadState)=' | sed -n '/^Id=/h; /^LoadState=not-found/d; /^LoadState=/{g; s/^Id=//p;}'); do
		case "$installed " in *" $scope:$unit "*) continue ;; esac
		case $unit in *.scope) continue ;; *.service) settings "$unit" || return ;; esac
		installed="$installed $scope:$unit"
	done
	clock
	[ "$now" -lt "$deadline" ] && section answered "$scope"
}

# journal SCOPE UNIT
journal() {
	case $1 in system) match=--unit ;; *) match=--user-unit ;; esac
	section journal "$1" "$2"
	header='[^]]*\][^]]*\]: '
	# The newest line comes first, so sed holds each frame until it meets the line that begins the goroutine.
	bounded journalctl --no-pager --quiet --all --boot --reverse --lines 2000 --output short-monotonic "$match=$2" |
		sed -E -e "/^$header$module_frame/{s/^($header)$module_frame/\\1runtimewait-frame \\2/;h;d;}" \
			-e "/^$header$goroutine$running/{x;b" -e '}' -e "/^$header$goroutine/h" |
		grep -avE "^$header$frames" | head -c 262144
}

# ask_systemd OTHER_UNITS
ask_systemd() {
	installed=''
	if [ ! -d /run/systemd/system ]; then
		section no-systemd
		return
	fi
	# A container can see its host's /run, and even its processes. That systemd is not this node's.
	if ! read -r init </proc/1/comm || [ "$init" != systemd ] || [ "$(root_of 1)" != "$(root_of self)" ]; then
		return
	fi
	section systemd "$XDG_RUNTIME_DIR" "$scopes"
	for scope in $scopes; do units "$1"; done
	section uptime "$(cut -d' ' -f1 /proc/uptime)"
	for unit in $installed; do journal "${unit%%:*}" "${unit#*:}"; done
}
