# The functions of gather.sh that describe the daemons' processes and log files.
# shellcheck disable=SC2010,SC2012,SC2086,SC2154,SC3013 # ls reads many links at once, and every Linux shell has -ef
# shellcheck disable=SC2030,SC2031 # describe_socket sets path anew
most_processes=32 examined=' '
cgroup_v2=/sys/fs/cgroup
[ ! -d $cgroup_v2/unified ] || cgroup_v2=$cgroup_v2/unified

# identify PID starts no program, so it is quick even on an overloaded node.
identify() {
	read -r stat <"/proc/$1/stat" && say stat "$stat" || return
	while IFS=: read -r _ controller cgroup; do
		case $controller in '' | name=systemd) say cgroup "$cgroup" ;; esac
		case $controller in
		freezer) freezer=/sys/fs/cgroup/freezer${cgroup%/}/freezer.state ;;
		'') freezer=$cgroup_v2${cgroup%/}/cgroup.events ;;
		*) continue ;;
		esac
		frozen=''
		while read -r state; do case $state in FROZEN | 'frozen 1') frozen=yes ;; esac; done <"$freezer"
		[ -z "$frozen" ] || say frozen "$freezer"
	done <"/proc/$1/cgroup"
}

# holders_of TEXTS lists the processes with a descriptor whose target has a line of TEXTS. Of a pipe, only readers count.
holders_of() {
	[ -n "$1" ] && [ "$proc_pid" = $$ ] || return
	ls -ln /proc/[0-9]*/fd/ /dev/null | grep -F "/fd/:$newline$1" | grep -v '^l-.* pipe:' |
		sed -n '/^\/proc\//{s,^/proc/\([0-9]*\)/.*,\1,;h;}; /^l/{g;p;}' | uniq
}

# report_if_lost KEY LINK PATH says so if what a link in /proc leads to is no longer the file at its path.
report_if_lost() {
	file=$root${3%" (deleted)"}
	[ ! "$2" -ef "$file" ] || return 0
	[ ! "$2" -ef "$3" ] || return 0 # the path of a chrooted process's file is from this root
	if [ -e "$file" ]; then say "$1" replaced "$3"; else say "$1" gone "$3"; fi
}

# describe_database FD PATH. A daemon asks for its database's lock again and again, so /proc/locks never has it as a waiter.
describe_database() {
	grep -qE '^flags:.*[2367][0-7]{6}$' "$proc/fdinfo/$1" || return # without O_CLOEXEC, it was inherited
	if grep -q '^lock:' "$proc/fdinfo/$1"; then
		report_if_lost lost-database "$proc/fd/$1" "$2"
		return
	fi
	for holder in $(holders_of "/${2##*/}"); do
		for link in "/proc/$holder"/fd/*; do
			# SQLite's readers hold POSIX read locks all the time, and keep nobody out.
			[ "$link" -ef "$proc/fd/$1" ] || continue
			grep -qE '^lock:.*(FLOCK|WRITE)' "/proc/$holder/fdinfo/${link##*/}" || continue
			say locked-out "$2"
			say holder "$holder" "$(cat "/proc/$holder/comm")"
		done
	done
}

describe_files() {
	[ "$root/" -ef / ] || say other-root
	exe=$(readlink "$proc/exe") && report_if_lost lost-exe "$proc/exe" "$exe"
	open=$(ls -ln "$proc/fd/" | sed -n 's/^l[^>]* \([0-9][0-9]*\) -> /\1 /p')
	say descriptors "$(lines "$open" | grep -c .)"
	lines "$open" | grep -E '^[0-9]+ /.*\.db( \(deleted\))?$' | head -n 16 | while read -r fd target; do
		describe_database "$fd" "$target"
	done
	grep ' 00010000 ' "$proc/net/unix" | while read -r _ _ _ _ _ _ inode path; do
		case $open in *"socket:[$inode]"*) ;; *) continue ;; esac
		case $path in /*) path=$(resolve "$path") ;; @* | '') continue ;; *) path=$(resolve "$(readlink "$proc/cwd")/$path") ;; esac
		# A bind mount may give the socket another path here.
		lines "$sockets$path" | while read -r socket; do
			[ ! "$root$path" -ef "$socket" ] || say listens here "$socket"
		done | grep . && continue
		if [ -S "$root$path" ] || [ ! "$root/" -ef / ]; then say listens hidden "$path"; else say listens gone "$path"; fi
	done
	[ "$proc/ns/net" -ef /proc/self/ns/net ] || return 0
	grep -h ' 0A ' "$proc/net/tcp" "$proc/net/tcp6" | while read -r _ address _ _ _ _ _ _ _ inode _; do
		case $open in *"socket:[$inode]"*) say port $((0x${address#*:})) ;; esac
	done
}

# describe_output PID prints the file that a process's stderr or stdout goes to, directly or through tee.
describe_output() {
	links="/proc/$1/fd/2 /proc/$1/fd/1"
	[ ! -p "/proc/$1/fd/2" ] || for reader in $(holders_of "$(readlink "/proc/$1/fd/2")"); do
		if grep -qxE 'tee|cat' "/proc/$reader/comm"; then links="$links /proc/$reader/fd/3 /proc/$reader/fd/1"; fi
	done
	for link in $links; do
		target=$(readlink "$link")
		[ "$link" -ef "$target" ] || target=$link
		print_log "$1" "$target" "$link" && return
	done
}

# examine PID prints a process's facts and its log, once, and leaves the facts in $facts.
examine() {
	case $examined in *" $1 "*) return 1 ;; esac
	[ "$most_processes" -gt 0 ] || return
	examined="$examined$1 " most_processes=$((most_processes - 1)) proc=/proc/$1 root=/proc/$1/root
	read -r name <"$proc/comm" || return
	facts=$(
		identify "$1"
		grep -hE '^(Uid:|TracerPid:|Max open files)' "$proc/status" "$proc/limits"
		# An argument that the limit cuts is dropped, since half a password is not recognized.
		{ head -c 16384 "$proc/cmdline" && echo .; } | tr '\n\0' ' \n' | sed '$d; s/^/arg /'
		if [ -d "$root/" ]; then describe_files; else say denied; fi
	)
	# The facts of a process that has ended meanwhile are incomplete.
	! grep -q '^State:.Z' "$proc/status" && [ -d "$proc" ] || return
	section process "$1"
	lines "$facts"
	describe_output "$1" || true
}
fact() { lines "$facts" | sed -n "s/^$1 //p"; }

# describe_config PID is for the process that was just examined.
describe_config() {
	default_configs "$name"
	named=$(fact arg | sed -nE '/^--?(c|config|config-file)$/{n;p;}; s/^--?(c|config|config-file)=//p' | tail -n 1)
	case $named in /* | '') ;; *) named=$(resolve "$proc/cwd/$named") ;; esac
	if [ -n "$named" ]; then files=$([ -f "$named" ] && config_files "$named"); else files=$(config_files $configs); fi || return
	config=$(lines "$files" | while read -r file; do stat -L -c '@ %y %n' "$file"; done; print_configs "$files")
	section config "$1"
	lines "$config"
}

# list_daemons sets $daemons, and says how much of the machine can be seen.
list_daemons() {
	daemons='' sight=machine
	[ "$(readlink /proc/self/ns/pid)" = 'pid:[4026531836]' ] || sight=namespace # the kernel's first one has that number
	for pid in $(pids_with Name "$daemon_names"); do
		# A daemon in a container of its own has other files. One that has only a PID namespace is like any other.
		if [ ! "/proc/$pid/root/" -ef / ] && grep -q '^NSpid:.[0-9]*[^0-9]' "/proc/$pid/status"; then
			sight=namespace
			continue
		fi
		daemons="$daemons $pid"
		section process "$pid"
		identify "$pid"
	done
	[ "$proc_pid" = $$ ] && [ -e /proc/1/stat ] || return
	[ "$(id -u)" = 0 ] || ! grep -q ' /proc .*hidepid=' /proc/self/mountinfo || return
	section all-daemons $sight
}

# For a daemon that is gone.
describe_leftovers() {
	if [ -n "$log_file" ] && ! print_log named "$log_file" "$log_file"; then
		if [ -e "$log_file" ] && [ ! -r "$log_file" ]; then section named-log cannot be read; fi
		if [ -e "$log_file" ] && [ ! -f "$log_file" ]; then section named-log is not a regular file; fi
		if [ ! -e "$log_file" ]; then section named-log does not exist; fi
	fi
	for file in $catalog_logs; do
		# Anybody can put a link in /tmp.
		case $file in /tmp/*) [ ! -L "$file" ] || continue ;; esac
		print_log usual "$file" "$file"
	done
	for file in $catalog_pid_files; do
		[ -f "$file" ] || continue
		pid=$(head -c 16 "$file")
		case $pid in '' | *[!0-9]*) continue ;; esac
		section pid-file "$pid" "$file"
		stat -L -c %y "$file"
		sed -n 's/^Tgid:.//p' "/proc/$pid/status" && cat "/proc/$pid/stat"
	done
	section installed
	PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
	for program in $catalog_programs; do command -v "$program" >/dev/null && say "$program"; done
}

# A forwarder, or a daemon under another name, may be what listens.
examine_other_servers() {
	# A shell reads slowly, so grep first leaves out the sockets of other names.
	names=$(lines "$sockets" | sed -n 's,.*/,/,p' && echo /dev/null)
	listeners=$(grep ' 00010000 .* /' /proc/net/unix | grep -F "$names" | while read -r _ _ _ _ _ _ inode bound; do
		case $newline$served in *"$newline$bound$newline"* | *"$newline${bound#/var}$newline"*) continue ;; esac
		case $newline$sockets in *"$newline$bound$newline"* | *"$newline${bound#/var}$newline"*) lines "socket:[$inode]" ;; esac
	done)
	for pid in $(holders_of "$listeners"); do
		[ "$pid" = "$PPID" ] || examine "$pid"
	done
}

# ask_processes SOCKET... prints the most telling facts first, since it is ended if it takes too long.
ask_processes() {
	# The start time of this shell, in ticks, is the present on the clock of the other processes.
	read -r stat </proc/self/stat && read -r uptime _ </proc/uptime || return
	section clock "$uptime"
	lines "$stat"
	stat -L -c %y /proc/self/fdinfo
	cat /proc/1/stat
	sockets='' served=''
	for socket; do describe_socket socket "$socket" && sockets=$sockets$path$newline; done
	list_daemons
	for socket in $catalog_dependencies; do describe_socket related "$socket"; done
	for pid in $daemons; do
		examine "$pid" || continue
		served=$served$(fact 'listens here')$newline
		describe_config "$pid" || section unreadable-config "$pid"
		# Its arguments may name the socket of a runtime that it depends on.
		fact arg | sed -n 's,^[^/]*/*\(/.*\.sock\)$,\1,p' | while read -r socket; do describe_socket related "$socket"; done
	done
	describe_leftovers
	examine_other_servers
}
