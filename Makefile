# e2e, bench and soak start real runtimes, and need Debian 12, root and micromamba.

MODULE := github.com/runtimewait/runtimewait
CACHE := $(or $(RUNTIMEWAIT_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/runtimewait)
LINT := $(CACHE)/lint/env/bin/golangci-lint
# The latest release, whose exported API has to keep working.
RELEASED := bbc67ca
BASE ?= $(RELEASED)
FUZZTIME ?= 20s

.PHONY: e2e bench soak newest fuzz lint dist apidiff runtimes

e2e: runtimes
	cd test && go test -count=1 -p=1 -short -timeout=60m $(TESTFLAGS) ./...

bench: runtimes
	test/runtimes/install.sh wait4x
	cd test/bench && go test -run='^$$' -bench=. -benchtime=1x -timeout=60m -chart=$(CURDIR)/docs/lag.svg $(TESTFLAGS)

soak: runtimes
	cd test/soak && go test -v -timeout=60m $(TESTFLAGS)

# The module in test/ asks for the newest dependencies, so this builds our own tests with them.
newest:
	cd test && go test $(addprefix $(MODULE)/,readiness/... preflight cri dockerapi cmd/... internal/... examples/...)

fuzz:
	grep -ro --include='*_test.go' 'func Fuzz\w*' . | while IFS=': ' read -r file _ target; do \
		go test "$${file%/*}" -run='^$$' -fuzz="^$$target$$" -fuzztime=$(FUZZTIME) || exit; \
	done

lint:
	test/runtimes/install.sh lint actionlint
	$(CACHE)/actionlint/env/bin/actionlint
	for module in . test; do (cd $$module && go vet ./... && go mod tidy -diff && $(LINT) run ./...) || exit; done
	GOOS=windows go vet ./...
	GOOS=darwin go vet ./...

dist:
	scripts/dist.sh $(or $(DIST),dist) $(VERSION)

apidiff:
	scripts/apidiff.sh $(BASE)

runtimes:
	test/runtimes/install.sh
