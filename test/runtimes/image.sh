#!/bin/sh
# Prints a one-layer image archive, in the format of docker save, without needing Docker.
#
# Usage: image.sh NAME ROOT_DIRECTORY [ENTRYPOINT_WORD...]
set -eu
name=$1 root=$2 entrypoint=
shift 2
for word; do entrypoint=${entrypoint:+$entrypoint,}\"$word\"; done

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
tar -C "$root" -cf "$work/layer.tar" .
cat >"$work/config.json" <<JSON
{"os": "linux", "architecture": "$(dpkg --print-architecture)",
 "config": {"Entrypoint": [$entrypoint], "Env": ["PATH=/usr/local/bin:/bin"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$work/layer.tar" | cut -d' ' -f1)"]}}
JSON
echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$name\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
tar -C "$work" -c manifest.json config.json layer.tar
