# shellcheck shell=sh
# Usage: install.sh CACHE RUNTIMEWAIT DIR
# Runs in a lab. It installs the programs and users there, and writes DIR/image.tar, the root of a machine.
# A machine mounts the lab's /usr and /opt.
set -eu
cache=$1 runtimewait=$2
cd "$3"

# The cache may be in a directory that only root can enter, so the programs are copied or mounted.
mount -t tmpfs -o mode=755 tmpfs /usr/local
mkdir -p /usr/local/bin /opt/containerd2 /opt/docker29 /opt/podman /opt/slow
cp -p "$runtimewait" "$cache/kubernetes/env/bin/kubeadm" "$cache/crictl/crictl" "$cache/containerd2/ctr" \
	"$cache/compose/env/bin/docker-compose" "$cache/kind/kind" "$cache/doas/usr/bin/doas" /usr/local/bin
mount --bind "$cache/containerd2" /opt/containerd2
mount --bind "$cache/docker29" /opt/docker29
mount --bind "$cache/podman/env" /opt/podman
# doas looks here first, and Debian's ctr takes 10 s to report a missing socket.
mount --bind /usr/local/bin/ctr /usr/bin/ctr
ln -s /opt/podman/bin/podman /opt/podman/bin/conmon /usr/local/bin
# kubeadm and the daemons would load modules into the host's kernel.
ln -s /usr/bin/false /usr/local/bin/modprobe

# As it starts, each daemon runs one of these helpers. They take as long as the file $SLOW_WHILE exists.
for helper in /usr/local/bin/modprobe /usr/sbin/runc; do
	cat >"/opt/slow/${helper##*/}" <<-SCRIPT
		#!/bin/sh
		while [ -e "\$SLOW_WHILE" ]; do sleep 0.2; done
		exec $helper "\$@"
	SCRIPT
done
chmod +x /opt/slow/*

groupadd --force --non-unique --gid 2375 docker
groupmod --non-unique --gid 2375 docker
id sshd >/dev/null 2>&1 || useradd sshd
useradd --password '*' --home-dir /home/member --shell /bin/sh --groups docker --user-group member
usermod --password '*' --shell /bin/sh root

# The sudoers are Debian's.
cp "$cache/debian/etc/sudoers" /etc/sudoers
rm -rf /etc/sudoers.d
mkdir /etc/sudoers.d
printf 'Defaults !fqdn\nmember ALL=(ALL:ALL) NOPASSWD: ALL\n' >/etc/sudoers.d/member
chmod 440 /etc/sudoers /etc/sudoers.d/member
printf 'permit nopass root\npermit nopass member\n' >/etc/doas.conf
for service in sudo doas; do
	printf '%s required pam_permit.so\n' auth account session >"/etc/pam.d/$service"
done
echo "127.0.0.1 $(hostname)" >>/etc/hosts

mkdir /etc/ssh
for key in host user; do ssh-keygen -q -t ed25519 -N '' -f "/etc/ssh/$key"; done
echo "[127.0.0.1]:* $(cat /etc/ssh/host.pub)" >/etc/ssh/ssh_known_hosts
# The default key exchange would take most of the test's processor time.
printf 'IdentityFile /etc/ssh/user\nKexAlgorithms curve25519-sha256\n' >/etc/ssh/ssh_config
printf 'HostKey /etc/ssh/host\nAuthorizedKeysFile /etc/ssh/user.pub\nStrictModes no\nMaxStartups 200\n' >/etc/ssh/sshd_config

mkdir -p root/run root/var/lib root/var/log root/var/tmp root/tmp root/home/root root/home/member
cp -a /etc root
sed -i '/^root:/s|:[^:]*:/bin/sh$|:/home/root:/bin/sh|' root/etc/passwd
for dir in bin sbin lib lib64; do ln -s "usr/$dir" root; done
ln -s /run root/var/run
chmod 1777 root/tmp root/var/tmp
chmod 700 root/home/*
chown member: root/home/member
tar -C root -cf image.tar .
