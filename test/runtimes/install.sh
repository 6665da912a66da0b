#!/usr/bin/env bash
# Fills a cache with the real runtimes and tools that the tests and benchmarks start.
# Nothing is installed on the system and nothing is left running.
#
# Usage: install.sh [PART...]    (default: every part that the tests need)
# Needs Debian 12, root, Go and micromamba.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${RUNTIMEWAIT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/runtimewait}

debian_packages=(containerd docker.io runc tini busybox-static openssh-server openssh-client sudo
	debootstrap time procps libproc2-0 socat netcat-openbsd libbsd0 libwrap0 libdevmapper1.02.1)

install_debian() {
	# A private list directory leaves the system's package state alone.
	local apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o APT::Sandbox::User=root)
	mkdir -p lists/partial
	"${apt[@]}" update || echo "some package lists could not be fetched" >&2
	"${apt[@]}" download "${debian_packages[@]}"
	for deb in *.deb; do dpkg -x "$deb" .; done
	# The tests lay this usr over the system's, so everything has to be in it.
	cp -a bin lib usr
	rm -r bin lib lists ./*.deb
}

# Only the engines that make networks have iptables.
install_iptables() {
	local debian_packages=(iptables libip4tc2 libip6tc2 libxtables12 libmnl0 libnetfilter-conntrack3 libnfnetlink0 libnftnl11)
	mkdir bin lib
	install_debian
	mkdir bin
	for name in iptables ip6tables; do ln -s ../usr/sbin/xtables-nft-multi bin/$name; done
	ln -s usr/lib/*-linux-gnu lib
}

# A login shell that is not POSIX, and a locale in which sudo is translated.
install_logins() {
	local debian_packages=(tcsh locales)
	mkdir bin lib
	install_debian
	gzip -d usr/share/i18n/charmaps/UTF-8.gz
	I18NPATH=$PWD/usr/share/i18n localedef -i de_DE -f UTF-8 "$PWD/de_DE.UTF-8"
}

install_doas() {
	local debian_packages=(opendoas)
	mkdir bin lib
	install_debian
}

# cloud-init and Ansible, with the Python that they need. The tests lay this usr over a node's.
install_provisioners() {
	local debian_packages
	local apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::State::status=$cache/debian_root/root/var/lib/dpkg/status" -o APT::Sandbox::User=root)
	mkdir -p lists/partial
	"${apt[@]}" update || echo "some package lists could not be fetched" >&2
	mapfile -t debian_packages < <("${apt[@]}" --simulate --no-install-recommends install cloud-init ansible-core | awk '$1 == "Inst" { print $2 }')
	mkdir bin lib
	install_debian
	# No package's script has run, and the first start of each module would compile it.
	usr/bin/python3 -m compileall -q -j0 usr/lib/python3* >log || true
}

install_containerd2() {
	local cmd=github.com/containerd/containerd/v2/cmd
	GOBIN=$PWD CGO_ENABLED=0 go install -tags no_btrfs -ldflags=-s \
		$cmd/containerd@v2.4.2 $cmd/ctr@v2.4.2 $cmd/containerd-shim-runc-v2@v2.4.2
}

# Docker 29.5.2 is this version of the Go module.
install_docker29() {
	local moby=github.com/moby/moby/v2
	GOBIN=$PWD CGO_ENABLED=0 go install -ldflags="-s -X $moby/dockerversion.Version=29.5.2" $moby/cmd/dockerd@v2.0.0-beta.15
}

install_kind() {
	GOBIN=$PWD CGO_ENABLED=0 go install -ldflags=-s sigs.k8s.io/kind@v0.33.0
}

install_crictl() {
	GOBIN=$PWD CGO_ENABLED=0 go install -ldflags=-s sigs.k8s.io/cri-tools/cmd/crictl@v1.37.0
}

install_wait4x() {
	go mod init peer
	go get wait4x.dev/v3@v3.6.0
	CGO_ENABLED=0 go build -mod=mod -ldflags=-s -o wait4x wait4x.dev/v3/cmd/wait4x
}

from_conda_forge() {
	command -v micromamba >/dev/null || {
		echo "micromamba is needed to fetch $1; install it and run this again" >&2
		exit 1
	}
	micromamba create -q -y -p "$PWD/env" --override-channels -c conda-forge "$@"
}

install_kubernetes() { from_conda_forge kubernetes-node=1.34.3; }
install_control_plane() { from_conda_forge kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16; }
install_podman() { from_conda_forge podman=5.8.2; }
install_compose() { from_conda_forge docker-compose=5.5.1; }
install_shellcheck() { from_conda_forge shellcheck=0.11.0; }
install_actionlint() { from_conda_forge actionlint=1.7.12; }
install_lint() { from_conda_forge golangci-lint=2.12.2; }

install_debian_root() {
	DEBOOTSTRAP_DIR=$cache/debian/usr/share/debootstrap unshare -m "$cache/debian/usr/sbin/debootstrap" \
		--variant=minbase --include=systemd,systemd-sysv,containerd,runc,procps bookworm root >log
	rm -r root/var/cache/apt root/var/lib/apt/lists root/usr/share/{doc,man,locale}
}

# kubeadm pulls an image unless it is present under the name that kubeadm expects.
kubeadm_pause_image() {
	"$cache/kubernetes/env/bin/kubeadm" config images list --kubernetes-version v1.34.3 | grep /pause:
}

# The node is a small likeness of kindest/node: systemd as PID 1 starts containerd.
install_node() {
	local pause
	pause=$(kubeadm_pause_image)
	cp -a "$cache/debian_root/root" root
	cp -r "$here/node/." root
	cp "$cache/crictl/crictl" "$cache"/kubernetes/env/bin/{kubeadm,kubelet} root/usr/local/bin
	# These units would change the host's kernel.
	find root/lib/systemd/system \( -name '*binfmt*' -o -name 'systemd-sysctl*' -o -name '*modules-load*' \
		-o -name 'modprobe@*' \) -prune -exec rm -r {} +
	sed -i '/modprobe/d' root/lib/systemd/system/containerd.service
	install -D "$cache/debian/usr/bin/busybox" pause/bin/sleep
	sed -i "s|@PAUSE_IMAGE@|$pause|" root/etc/containerd/config.toml
	"$here/image.sh" "$pause" pause /bin/sleep 86400 >pause.tar
	"$here/preload.sh" root pause.tar
	tar -C root -cf rootfs.tar .
	rm -r root pause pause.tar
}

# The cluster node adds what a whole kubeadm init needs. It is apart so that the other tests copy a smaller image.
install_cluster_node() {
	local bin=$cache/control_plane/env/bin image program pause
	pause=$(kubeadm_pause_image)
	mkdir root
	tar -C root -xf "$cache/node/rootfs.tar"
	cp -r "$here/cluster_node/." root
	cp "$bin/kubectl" root/usr/local/bin
	for image in kube-{apiserver,controller-manager,scheduler}:v1.34.3 etcd:3.4.16-0; do
		program=${image%:*}
		install -D "$bin/$program" "$program/usr/local/bin/$program"
		# conda-forge's builds use no library, but name the loader.
		install -D -t "$program/lib64" root/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2
		"$here/image.sh" "${pause%/*}/$image" "$program" >image.tar
		"$here/preload.sh" root image.tar
		rm -r "$program" image.tar
	done
	tar -C root -cf rootfs.tar .
	rm -r root
}

# The tests have no network, so the image that RUNTIMEWAIT_NODE_IMAGE names comes through your own Docker.
install_node_image() {
	docker image inspect "$RUNTIMEWAIT_NODE_IMAGE" >/dev/null 2>&1 || docker pull "$RUNTIMEWAIT_NODE_IMAGE"
	docker save -o image.tar "$RUNTIMEWAIT_NODE_IMAGE"
}

contents() { (cd "$here" && grep -rn '' "$@" | LC_ALL=C sort); }

# A part is built again when its recipe changes.
recipe() {
	declare -f "install_$1"
	case $1 in
	debian) echo "${debian_packages[@]}" ;;
	node_image) echo "$RUNTIMEWAIT_NODE_IMAGE" ;;
	node) recipe debian_root && recipe crictl && recipe kubernetes && contents node image.sh preload.sh ;;
	cluster_node) recipe node && recipe control_plane && contents cluster_node ;;
	esac
}

[ $# -gt 0 ] || set -- debian containerd2 crictl kubernetes podman docker29 kind iptables logins control_plane \
	debian_root node cluster_node provisioners actionlint doas compose ${RUNTIMEWAIT_NODE_IMAGE:+node_image}
for part; do
	stamp=$(recipe "$part" | sha256sum)
	[ "$(cat "$cache/$part.done" 2>/dev/null)" != "$stamp" ] || continue
	echo "installing $part into $cache" >&2
	rm -rf "${cache:?}/$part" "$cache/$part.done"
	mkdir -p "$cache/$part"
	(cd "$cache/$part" && "install_$part")
	echo "$stamp" >"$cache/$part.done"
done
