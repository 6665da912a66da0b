#!/usr/bin/env bash
# Lists how the exported API differs from a commit's, and fails if a change would break an importer.
#
# Usage: apidiff.sh COMMIT    (from the top of a git checkout)
set -euo pipefail

# These are a release's flags, so Go's build cache has the dependencies already.
GOFLAGS="$(go env GOFLAGS) -trimpath"
export GOFLAGS CGO_ENABLED=0

module=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
go build -C test -o "$work/" golang.org/x/exp/cmd/apidiff
mkdir "$work/old"
git archive "$1" | tar -x -C "$work/old"
(cd "$work/old" && ../apidiff -m -w ../old.api "$module")

changes=$("$work/apidiff" -m "$work/old.api" "$module" 2>&1 | sed '/^Ignoring internal package/d') || { echo "$changes" >&2 && exit 1; }
echo "${changes:-The API is the same as in $1.}"
[[ $changes != *"Incompatible changes"* ]]
