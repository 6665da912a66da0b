# shellcheck shell=sh
# Usage: isolate.sh CACHE COMMAND...
# Runs as PID 1 of new namespaces. It makes the cached packages look installed, and keeps what they write from the machine.
set -e
cache=$1
shift
for dir in /run /opt /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs $dir; done
# Podman keeps its locks here.
mount -t tmpfs tmpfs /dev/shm
[ ! -d /var/snap ] || mount -t tmpfs tmpfs /var/snap
mkdir -p /run/lab/etc /run/lab/work "$HOME"
mount -t overlay -o "lowerdir=$cache/debian/usr:/usr" overlay /usr
busybox ip link set lo up
mount -t overlay -o "lowerdir=/etc,upperdir=/run/lab/etc,workdir=/run/lab/work" overlay /etc
rm -rf /etc/docker /etc/containerd /etc/cni /etc/crictl.yaml /etc/containers /etc/ssh
# No name is looked up outside the lab. The file may be a link.
rm -f /etc/resolv.conf
echo "nameserver 127.0.0.1" >/etc/resolv.conf
# ssh takes the home from here, not from HOME.
sed -i "/^root:/s|:/root:|:$HOME:|" /etc/passwd
# Mounted again, each hierarchy shows only the lab's own cgroup.
grep -E '^[^ ]+ /sys/fs/cgroup[^ ]* cgroup2? ' /proc/self/mounts >/run/lab/cgroups
while read -r _ dir type options _; do
	umount "$dir"
	mount -t "$type" -o "$(echo "$options" | sed 's/,release_agent=[^,]*//')" "$type" "$dir"
done </run/lab/cgroups
# cgroup v2 passes controllers down only from a cgroup that has no processes.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
	mkdir /sys/fs/cgroup/tests
	read -r controllers </sys/fs/cgroup/cgroup.controllers || true
	echo $$ >/sys/fs/cgroup/tests/cgroup.procs
	for controller in $controllers; do echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control; done
fi
# tini reaps the shims that outlive their daemons.
exec tini -- "$@"
