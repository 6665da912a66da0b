# e2e, bench and soak start real runtimes, and need Debian 12, root and micromamba.

MODULE := github.com/runtimewait/runtimewait
CACHE := $(or $(RUNTIMEWAIT_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/runtimewait)
LINT := $(CACHE)/lint/env/bin/golangci-lint
# The linter's cache holds absolute paths. With one from another checkout, it misses the nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint
SHELLCHECK := $(CACHE)/shellcheck/env/bin/shellcheck
# The latest release, whose exported API has to keep working.
RELEASED := a79d390
BASE ?= $(RELEASED)
# The commits that bench-compare runs beside the working tree.
COMMITS ?= $(RELEASED)
FUZZTIME ?= 20s

.PHONY: e2e bench bench-floor bench-compare bench-overload bench-lag bench-nodes bench-idle soak promise newest fuzz lint lint-scripts dist apidiff runtimes

E2E = cd test && go test -count=1 -short -timeout=60m $(TESTFLAGS)

# With no package named, go test shows the count of combinations that this prints.
PROMISE = cd test/promise && go test -timeout=60m $(TESTFLAGS)

# The packages e2e and promise run alone. They keep every core busy, and other packages' builds would starve their daemons.
e2e: runtimes
	$(E2E) ./e2e
	$(PROMISE) -short
	$(E2E) -p=2 $$(go list ./... | grep -vE '/test/(bench|e2e|promise)')

BENCH = cd test/bench && go test -run='^$$' -benchtime=1x -timeout=60m
# These mostly sleep, so they run side by side.
IDLE := AbsentSocket WatchCost SlowAndHung

bench:
	$(MAKE) -j1 bench-floor bench-overload bench-lag bench-nodes bench-idle

bench-floor: runtimes
	$(BENCH) -bench=Compare $(TESTFLAGS)

bench-compare: runtimes
	$(BENCH) -bench='Compare|OverloadedCore|OverloadedDeadline' -commits='$(COMMITS)' $(TESTFLAGS)

bench-overload: runtimes
	$(BENCH) -bench=Overloaded $(TESTFLAGS)

bench-nodes: runtimes
	$(BENCH) -bench=Nodes $(TESTFLAGS)

bench-idle: runtimes
	$(MAKE) -j --output-sync $(addprefix Benchmark,$(IDLE))

Benchmark%:
	$(BENCH) -bench='^$@$$' $(TESTFLAGS)

# This part has every benchmark that no other part has.
bench-lag: runtimes
	test/runtimes/install.sh wait4x
	$(BENCH) -bench=. -skip='Compare|Overloaded|Nodes$(subst $() ,,$(addprefix |,$(IDLE)))' -chart=$(CURDIR)/docs/lag.svg $(TESTFLAGS)

soak: promise
	cd test/soak && go test -v -timeout=60m $(TESTFLAGS)

# For other combinations, give TESTFLAGS=-seed=N.
promise: runtimes
	$(PROMISE)

# The module in test/ asks for the newest dependencies, so this builds our own tests with them.
newest:
	cd test && go test $(TESTFLAGS) $(addprefix $(MODULE)/,readiness/... preflight/... cri/... dockerapi/... cmd/... internal/... examples/...)

fuzz:
	grep -ro --include='*_test.go' 'func Fuzz\w*' . | while IFS=': ' read -r file _ target; do \
		go test "$${file%/*}" -run='^$$' -fuzz="^$$target$$" -fuzztime=$(FUZZTIME) || exit; \
	done

lint: lint-scripts
	test/runtimes/install.sh lint actionlint
	$(CACHE)/actionlint/env/bin/actionlint
	for module in . test; do (cd $$module && go vet ./... && go mod tidy -diff && $(LINT) run ./...) || exit; done
	GOOS=linux GOARCH=arm64 go vet ./...
	GOOS=darwin GOARCH=arm64 go vet ./...
	GOOS=windows GOARCH=amd64 go vet ./...

# The product's scripts have no #! line, and run in whatever POSIX shell a node has.
lint-scripts:
	test/runtimes/install.sh shellcheck
	git ls-files 'internal/*.sh' | xargs -n1 $(SHELLCHECK) --shell=sh
	{ git ls-files '*.sh' ':!internal'; git grep -l '^#!.*sh$$' -- ':!*.sh' ':!*.go' ':!*.md'; } | xargs $(SHELLCHECK)
	git ls-files '*.pl' | xargs -n1 perl -c

dist:
	scripts/dist.sh $(or $(DIST),dist) $(VERSION)

apidiff:
	scripts/apidiff.sh $(BASE)

runtimes:
	test/runtimes/install.sh
