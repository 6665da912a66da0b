# The functions of gather.sh that ask systemd.
# shellcheck disable=SC2046,SC2086,SC2154 # the scripts are joined into one, and split their lists on purpose
properties=Id,LoadState,ActiveState,SubState,Result,Type,NRestarts,MainPID,Job,After,UnitFileState,Listen,Triggers,ExecStart,Environment
properties=$properties,ExecStartPre,ExecStartPost,Requires,BindsTo,NeedDaemonReload
properties=$properties,ExecMainStartTimestampMonotonic,ActiveEnterTimestampMonotonic,ActiveExitTimestampMonotonic

ctl() { systemctl "--$scope" --no-pager --no-ask-password --no-legend --full "$@"; }
root_of() { cut -d' ' -f3-5 "/proc/$1/mountinfo" | grep ' /$'; }

# Prints the catalog's units, and those that run a daemon. One that was installed under a name of its own is found by its file.
known_units() (
	for pid in $(pids_with Name "$daemon_names"); do
		sed -nE 's,.*/([A-Za-z0-9@_.-]+\.service)$,\1,p' "/proc/$pid/cgroup"
	done | sort -u | head -n 8
	cd /etc/systemd/system && lines $catalog_units
	cd /run/systemd/system && lines $catalog_units
)

# settings SERVICE prints its environment files, and the config files that its command names, or else its usual ones.
settings() {
	default_configs "$1"
	[ "$scope" = system ] || configs=${XDG_CONFIG_HOME:-$HOME/.config}/${configs#/etc/}
	start=$(ctl show -p ExecStart,Environment,EnvironmentFiles -- "$1") || return
	environment=$(config_files $(lines "$start" | sed -nE 's,^EnvironmentFiles?=(/[^ ]+).*,\1,p')) || return
	start=$start$newline$(print_configs "$environment")
	named=$(lines "$start" | sed -nE 's,sh -c , ,; s,.*[ "=](-c|--config|--config-file)[= ]([/$][^ "]+).*,\2,p' | head -n 1)
	case $named in \$*)
		variable=${named%%/*}
		value=$(lines "$start" | sed -nE "s,^(.*[ =\"])?$(lines "$variable" | tr -cd A-Za-z0-9_)=\"?(/[^ \"]+).*,\\2,p" | tail -n 1)
		[ -n "$value" ] || return
		named=$value${named#"$variable"}
		;;
	esac
	files=$(config_files ${named:-$configs}) || return
	section settings "$scope" "$1"
	print_configs "$files$newline$environment"
}

describe_units() {
	listening=$(ctl list-sockets --all) && jobs=$(ctl list-jobs) || return
	listening=$(lines "$listening" | sed 's,^/var/run/,/run/,' | while read -r path names; do
		case $newline$sockets in *"$newline$path$newline"*) lines "$names" ;; esac
	done)
	names=$(lines $listening "$(known_units)" | grep -E '^[^*]+\.(service|socket)$' | sort -u)
	shown=$(ctl show -p "$properties" -- $names init.scope) || return
	section units "$scope"
	lines "$shown"
	jobs=$(lines "$jobs" | sed -nE 's/^ *[0-9]+ +([^ ]+).*/\1/p')
	section jobs "$scope"
	[ -z "$jobs" ] || ctl show -p Id,ActiveState,After -- $jobs || return
	section broken "$scope"
	ctl list-units --all --plain --state=failed,not-found,masked
	for unit in $(lines "$shown" | grep -E '^(Id|LoadState)=' | sed -n '/^Id=/h; /^LoadState=not-found/d; /^LoadState=/{g; s/^Id=//p;}'); do
		case $unit in *.scope) continue ;; *.service) settings "$unit" || section unreadable "$scope" "$unit" ;; esac
		installed="$installed $scope:$unit"
	done
	section answered "$scope"
}

# journal SCOPE UNIT
journal() {
	case $1 in system) match=--unit ;; *) match=--user-unit ;; esac
	section journal "$1" "$2"
	header='[^]]*\][^]]*\]: '
	# The newest line comes first, so sed holds each frame until it meets the line that begins the goroutine.
	journalctl --no-pager --quiet --all --boot --reverse --lines 2000 --output short-monotonic "$match=$2" |
		sed -E -e "/^$header$module_frame/{s/^($header)$module_frame/\\1runtimewait-frame \\2/;h;d;}" \
			-e "/^$header$goroutine$running/{x;b" -e '}' -e "/^$header$goroutine/h" |
		grep -avE "^$header$frames" | head -c 262144
}

# ask_systemd SOCKET...
ask_systemd() {
	if [ ! -d /run/systemd/system ]; then
		section no-systemd
		return
	fi
	# A container can see its host's /run, and even its processes. That systemd is not this node's.
	read -r init </proc/1/comm && [ "$init" = systemd ] && [ "$(root_of 1)" = "$(root_of self)" ] || return
	XDG_RUNTIME_DIR=/run/user/$(id -u)
	export XDG_RUNTIME_DIR
	installed='' scopes=system sockets=$(for socket; do resolve "$socket"; done)$newline
	case $newline$sockets in *"$newline$XDG_RUNTIME_DIR"/*) [ ! -S "$XDG_RUNTIME_DIR/systemd/private" ] || scopes='system user' ;; esac
	section systemd "$XDG_RUNTIME_DIR" "$scopes"
	for scope in $scopes; do describe_units; done
	section uptime "$(cut -d' ' -f1 /proc/uptime)"
	for unit in $installed; do journal "${unit%%:*}" "${unit#*:}"; done
}
