# Programs are pinned in hack/programs.sh and fetched into .cache/bin.
BIN := $(CURDIR)/.cache/bin
SANDBOX := etcd kube-apiserver kube-controller-manager kubectl helm
BROKERS := redis-server rabbitmqctl
SERVERS := $(BROKERS) nats-server postgres mariadbd
NODE := kube-scheduler kubelet kube-proxy prometheus traefik metrics-server

# Everything is compiled as a release is, so that all targets share compiled packages.
# Only the race detector needs a second compilation, and cgo.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath
export CGO_ENABLED := 0
RACE := CGO_ENABLED=1
# Without inlining, that compilation takes a third less time.
RACE_FLAGS := -race -gcflags=all=-l

# The compiler and the linker take another third less if they collect garbage less often.
# The programs that go then runs must not inherit that.
GO := GOGC=400 go
USUAL_GC := -exec 'env -u GOGC'

GENERATED := api/v1alpha1/zz_generated.deepcopy.go charts/bellows/files/crd.yaml docs/reference/rules.md docs/reference/commands.md docs/reference/fields.md

.PHONY: generate build dist push demo unit cover programs compile test analyze lint bench
.PHONY: test-nodes node-for-upgrade node-for-others

build: ## Build bin/bellows
	$(GO) build -o bin/bellows ./cmd/bellows

OUT := $(CURDIR)/dist
DIST := $(GO) -C hack/tools/dist run . -root="$(CURDIR)" -out="$(OUT)" -helm="$(BIN)/helm" -image="$(IMAGE)"

dist: ## Build a release in dist/; VERSION, PLATFORMS and DOWNLOAD_URL are optional
	@hack/programs.sh helm
	@$(DIST) -version="$(VERSION)" -platforms="$(PLATFORMS)" -download-url="$(DOWNLOAD_URL)" \
		-allow-flawed-go="$(or $(ALLOW_FLAWED_GO),0)" build

push: ## Push the image in dist/ to IMAGE, and name it in dist/install.yaml
	@hack/programs.sh helm
	@$(DIST) push

demo: ## Watch Bellows and the stock controller meet the same step in load
	@hack/programs.sh $(SANDBOX)
	@$(GO) run $(USUAL_GC) ./test/demo

# The tests leave vetting to `make lint`, and never take a result from the test cache.
TEST := $(GO) test $(USUAL_GC) -vet=off -count=1
# Left alone, the race detector waits for a second before each process exits.
RACE_TEST := $(RACE) GORACE=atexit_sleep_ms=0 $(TEST) $(RACE_FLAGS)

TESTED = $(patsubst $(CURDIR)/%,./%,$(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.Dir}}{{end}}' ./...))
UNIT = $(filter-out ./test/%,$(TESTED)) ./test/docs

# Linking a test binary that holds client-go takes far longer than running it. With -o the
# binaries are kept, and only those whose code has changed are linked again. Each is named
# after its package's folder, and the adapter has a folder of the same name as the audit.
unit: ## Run the tests that need no control plane, with the race detector
	$(RACE_TEST) -short -ldflags='-s -w' -o bin/unit/ $(filter-out ./internal/adapter/%,$(UNIT))
	$(RACE_TEST) -short -ldflags='-s -w' -o bin/unit/adapter/ $(filter ./internal/adapter/%,$(UNIT))

cover: ## Print the statement coverage of those tests, and keep the profile in bin/cover.out
	@mkdir -p bin
	$(TEST) -short -coverprofile=bin/cover.out $(UNIT)

# Each of these starts a control plane, so they run one at a time. The first ones depend on timing,
# build large programs or replay weeks, so they run without the race detector's slowdown.
WITHOUT_RACE := $(addprefix ./test/,adapter adapterchart differential planted promises release zero)
WITH_RACE = $(filter-out $(UNIT) $(WITHOUT_RACE) ./test/nodes%,$(TESTED))
# These tests of scale to zero bear the slowdown, so they also run with the race detector.
ZERO_WITH_RACE := TestEachWayOutWakesAndLeavesNoSlice|TestActivatorsComeAndGo
ONE_AT_A_TIME := -p 1 -parallel 4 -timeout 30m

# With -p 1, go test would compile on one core. This compiles what the tests need, and links nothing.
COMPILE := go list -export -deps -test -f '{{""}}'

# These two targets let CI prepare while it waits for something else.
programs:
	hack/programs.sh $(SANDBOX) $(SERVERS) $(NODE) golangci-lint

compile:
	@GOGC=400 $(COMPILE) $(WITHOUT_RACE) ./cmd/...

test: export BELLOWS_REQUIRE_SANDBOX := 1
test: compile ## Run every test that needs no root, those on a real control plane included
	hack/programs.sh $(SANDBOX) $(SERVERS) metrics-server prometheus kube-proxy
	@# These tests mostly wait, so the race detector's compilation runs meanwhile.
	$(RACE) GOGC=400 nice -n 19 $(COMPILE) $(RACE_FLAGS) $(UNIT) $(WITH_RACE) ./cmd/bellows & \
		$(TEST) $(ONE_AT_A_TIME) $(WITHOUT_RACE); status=$$?; wait $$! && exit $$status
	cd hack/tools/dist && $(TEST) -timeout 30m .
	$(RACE_TEST) -p 2 -parallel 4 -timeout 30m $(UNIT)
	$(RACE_TEST) $(ONE_AT_A_TIME) $(WITH_RACE)
	$(RACE_TEST) $(ONE_AT_A_TIME) ./test/zero -run '$(ZERO_WITH_RACE)'

# Only the test binaries run as root.
NODES_TEST := go test -vet=off -count=1 -v -parallel 16 -timeout 60m
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=BELLOWS_LONG,CNI_DIR,PROXY_MODE)
ON_A_NODE := $(NODES_TEST) -exec '$(AS_ROOT) cluster/run' ./test/nodes

test-nodes: ## Run the tests on a real node, or those that match RUN; needs root
	hack/programs.sh $(SANDBOX) $(BROKERS) $(NODE)
	GOGC=400 test/nodes/prepare
	$(NODES_TEST) -exec '$(AS_ROOT) env BELLOWS_START_NODES=1' ./test/nodes/cluster -run '$(RUN)'
ifdef RUN
	$(ON_A_NODE) -run '$(RUN)'
else
	@$(MAKE) --no-print-directory -j 2 node-for-upgrade node-for-others
endif

# The test of an upgrade needs a cluster to itself, and mostly waits. So it gets a second one, at the same time.
UPGRADE_TEST := TestAnUpgradeFromTheRelease

node-for-upgrade:
	$(ON_A_NODE) -run $(UPGRADE_TEST)

node-for-others:
	$(ON_A_NODE) -skip $(UPGRADE_TEST)

generate: ## Regenerate the CRD, the deep-copy methods and the reference pages
	$(GO) -C hack/tools/crdgen run . $(CURDIR)
	$(TEST) ./internal/audit/rules -run TestTheRulesAreDocumented -update
	$(TEST) ./internal/cli ./test/docs -run 'TestThe(Commands|Fields)AreDocumented' -update

# golangci-lint caches a finding with the path of its file, and reads that file again to apply its exclusions.
# A cache that checkouts shared would report excluded findings once one of them is gone.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
LINT := GOGC=400 GOMEMLIMIT=6GiB $(BIN)/golangci-lint run

# This is the slow part of lint. It writes nothing to the tree, so it can run beside the tests.
analyze:
	hack/programs.sh golangci-lint
	$(GO) build ./...
	$(GO) vet ./...
	go mod tidy -diff
	$(LINT)
	for tool in crdgen dist; do (cd hack/tools/$$tool && $(LINT) --config $(CURDIR)/.golangci.yaml) || exit; done

lint: analyze ## Check types, style, import rules and generated files
	@before=$$(cat $(GENERATED) | cksum); $(MAKE) --no-print-directory generate; \
		[ "$$before" = "$$(cat $(GENERATED) | cksum)" ] || { echo "generated files were out of date; commit the new ones"; exit 1; }

bench: ## Run the benchmarks, or those named in BENCH
	@hack/programs.sh $(SANDBOX) rabbitmqctl metrics-server prometheus kube-proxy
	@$(GO) run $(USUAL_GC) ./test/bench $(BENCH)
