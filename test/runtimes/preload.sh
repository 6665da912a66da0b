#!/bin/sh
# Imports image archives into the containerd of a node's root directory, as kind does when it builds a node image.
#
# Usage: preload.sh ROOT_DIRECTORY ARCHIVE...
set -eu
root=$1
shift
for archive; do
	# The namespaces end containerd, and drop the mounts, when the import is over.
	unshare --mount --net --pid --fork --kill-child chroot "$root" sh -ec '
		mount -t proc proc /proc
		mount -t tmpfs tmpfs /run
		printf "version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\"]\n" >/run/config.toml
		containerd --config /run/config.toml --log-level fatal &
		until [ -S /run/containerd/containerd.sock ]; do kill -0 $!; sleep 0.1; done
		ctr --namespace k8s.io images import --no-unpack -
		kill $!
		wait' <"$archive"
done
