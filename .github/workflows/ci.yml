name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  unit:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - run: go test -race ./...

  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      # The linter cannot read a Go that is newer than its own.
      - uses: actions/setup-go@v6
        with:
          go-version-file: test/go.mod
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: make lint

  govulncheck:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - run: go install golang.org/x/vuln/cmd/govulncheck@latest
      # go.mod cannot ask for every fix while it keeps to Go 1.25, so this checks what is released, which links the whole library.
      - name: Check the released command
        run: |
          RUNTIMEWAIT_PLATFORMS=linux/amd64 make dist
          tar -xf dist/runtimewait_*_linux_amd64.tar.gz -C dist
          govulncheck -mode=binary dist/runtimewait

  kubeadm:
    name: kubeadm on kindest/node
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      RUNTIMEWAIT_NODE_IMAGE: kindest/node:v1.34.3
      RUNTIMEWAIT_CACHE: /tmp/runtimewait
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Save the node image
        run: test/runtimes/install.sh node_image
      # The tests need Debian 12. Their kubelet gets cgroup v2 controllers only if they start in the root cgroup.
      - name: Run kubeadm after the wait
        run: |
          docker run --rm --privileged --cgroupns host \
            --env CI --env RUNTIMEWAIT_NODE_IMAGE --env RUNTIMEWAIT_CACHE --env GOFLAGS=-buildvcs=false \
            --volume "$RUNTIMEWAIT_CACHE:$RUNTIMEWAIT_CACHE" --volume "$(command -v micromamba):/usr/local/bin/micromamba:ro" \
            --volume "$PWD:/src" --workdir /src/test golang:1.26-bookworm bash -euxc '
              echo $$ >/sys/fs/cgroup/cgroup.procs
              runtimes/install.sh debian iptables crictl kubernetes debian_root node
              go test -v -timeout=30m -run=^TestKubeadm ./e2e'
