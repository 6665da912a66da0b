#!/usr/bin/env bash
# Builds a release: an archive for each platform, an image for each Linux one, the source and checksums.
#
# Usage: dist.sh DIR [VERSION]    (from the top of a git checkout; needs Go and GNU tar)
# RUNTIMEWAIT_PLATFORMS, such as "linux/amd64 linux/arm64", builds only those.
set -euo pipefail

out=$1
version=${2:-$(git describe --tags --always --dirty)}
platforms=${RUNTIMEWAIT_PLATFORMS:-$(echo {linux,darwin,windows}/{amd64,arm64})}
limit=$((18 << 20))
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"
rm -f "$out"/runtimewait_* "$out/SHA256SUMS"

# go.mod asks for the lowest versions that work, for the sake of importers. The binaries get the newest network code,
# with its security fixes: the versions in test/go.mod, with which `make newest` runs the tests.
newest=$(go list -C test -m -f '{{.Path}}@{{.Version}}' golang.org/x/net google.golang.org/grpc)
cp go.mod go.sum "$work"
xargs go get -modfile="$work/go.mod" ./cmd/runtimewait <<<"$newest"

pack() { tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 "$@"; }

# This is FROM scratch with the one file copied in, written as docker save would so that no daemon is needed.
image() {
	local arch=$1 binary=$2 dir=$work/image
	mkdir -p "$dir"
	pack -C "$binary" -cf "$dir/layer.tar" runtimewait
	printf '{"os":"linux","architecture":"%s","config":{"Entrypoint":["/runtimewait"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
		"$arch" "$(sha256sum <"$dir/layer.tar" | cut -d' ' -f1)" >"$dir/config.json"
	printf '[{"Config":"config.json","RepoTags":["runtimewait:%s"],"Layers":["layer.tar"]}]' "${version//+/-}" >"$dir/manifest.json"
	pack -C "$dir" -czf "$out/runtimewait_${version}_image_$arch.tar.gz" config.json layer.tar manifest.json
}

for platform in $platforms; do
	os=${platform%/*}
	arch=${platform#*/}
	dir=$work/${os}_$arch
	# grpcnotrace leaves out gRPC's debugging pages, which nothing here serves.
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -modfile="$work/go.mod" -tags grpcnotrace -trimpath \
		-ldflags="-s -w -X main.version=$version" -o "$dir/" ./cmd/runtimewait
	binary=$(ls "$dir")
	chmod 755 "$dir/$binary"
	size=$(wc -c <"$dir/$binary")
	echo "$os/$arch: $size bytes"
	[ "$size" -le $limit ] || { echo "that is over the limit of $limit" >&2 && exit 1; }
	pack -czf "$out/runtimewait_${version}_${os}_$arch.tar.gz" LICENSE -C "$dir" "$binary"
	[ "$os" != linux ] || image "$arch" "$dir"
done

git ls-files -z | pack --null --files-from=- --transform='s,^,runtimewait/,' -czf "$out/runtimewait_${version}_source.tar.gz"
cd "$out"
sha256sum runtimewait_* >SHA256SUMS
