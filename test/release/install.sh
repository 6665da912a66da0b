# shellcheck shell=bash
# Usage: install.sh CHECKOUT DIR
# Does in DIR what users and maintainers do with a release, while there is a network. The tests judge the results.
set -euo pipefail
checkout=$1 out=$2
module=github.com/runtimewait/runtimewait version=v0.9.9
program=$checkout/test/release/testdata/main.go

mkdir "$out"/{repository,git,archive,provider}
cd "$out/repository"
git -C "$checkout" ls-files -z --cached --others --exclude-standard | tar -C "$checkout" --null --files-from=- --ignore-failed-read -c | tar -x
git init -q
git add -A
git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm release
git tag $version
make dist DIST="$out/dist"

{
	make -s apidiff BASE=HEAD && echo "exit 0"
	git grep -lz WithoutFailFast -- '*.go' | xargs -0 sed -i 's/WithoutFailFast/WithNoFailFast/g'
	make -s apidiff BASE=HEAD || echo "exit $?"
} >"$out/apidiff" 2>&1

# The made-up version must not stay in the machine's module cache, which still serves the dependencies.
GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
GOFLAGS="$(go env GOFLAGS) -trimpath -modcacherw"
export GOPROXY GOFLAGS GOMODCACHE=$out/modules GOPRIVATE=$module GONOPROXY=$module GONOSUMDB='*' CGO_ENABLED=0
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$out/repository.insteadOf GIT_CONFIG_VALUE_0=https://$module

cd "$out/git"
GOBIN=$PWD go install $module/cmd/runtimewait@$version
cp "$program" .
go mod init importer
go get $module/readiness@$version
go build

cd "$out/archive"
tar -xf "$out/dist/runtimewait_${version}_linux_$(go env GOARCH).tar.gz"
go version -m runtimewait >modules
go list -C "$checkout/test" -m -f '{{.Path}}{{"\t"}}{{.Version}}' golang.org/x/net google.golang.org/grpc >newest
tar -xf "$out/dist/runtimewait_${version}_source.tar.gz" -C "$out"
cp "$program" .
go mod init importer
go mod edit -replace $module=../runtimewait
go mod tidy
go build

cd "$out/provider"
printf 'module provider\ngo 1.26.0\nrequire sigs.k8s.io/cluster-api v1.14.0\n' >go.mod
printf 'package main\nimport (\n_ "sigs.k8s.io/cluster-api/controllers"\n_ "sigs.k8s.io/cluster-api/util/flags"\n)\n' >provider.go
versions() {
	go mod tidy
	grep '^go ' go.mod
	# Only what is linked: the Docker client's own tests ask for newer versions of three modules that are not.
	go list -deps -f '{{with .Module}}{{.Path}} {{.Version}}{{end}}' . | sort -u
}
versions >before
# The one rise that is allowed: this gRPC fixes published advisories, and has requirements of its own.
go get google.golang.org/grpc@v1.83.2
go list -e -m -f '{{.Path}} {{.Version}}' all >required
cp "$program" .
go get $module/readiness@$version
versions >after
