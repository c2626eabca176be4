VERSION := $(shell sed -n 's/^appVersion: //p' chart/Chart.yaml)
IMAGE ?= kagenti-webhook:$(subst +,_,$(VERSION))
HELM ?= helm
CLUSTER ?= kind
export CGO_ENABLED := 0
# Cached findings hold absolute paths. In a cache that checkouts share, they can
# point into a deleted one, where the linter cannot read the nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/golangci-lint-cache

# The folder of a pinned program, fetched on first use.
tool = "$$(ci/tools.sh $(1))"

# make lint runs go vet. Integration tests spend much of their time waiting, so more of them run than there are cores.
GO_TEST := go test -count=1 -vet=off -timeout 30m -parallel 6

.PHONY: help build install-plugin image generate lint vulncheck test-unit test test-oldest compat interop e2e bench figures dist demo demo-down clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## /{printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/kagenti-webhook, bin/kagenti-proxy and bin/helm-kagenti
	go build -ldflags '-X main.version=$(VERSION)' -o bin/kagenti-webhook ./server
	go build -ldflags '-X main.version=$(VERSION)' -o bin/kagenti-proxy ./server/proxy
	go build -ldflags -s -o bin/helm-kagenti ./plugin

install-plugin: ## Install or update the Helm plugin, as a copy that outlives this checkout
	@command -v $(HELM) >/dev/null || { echo "$(HELM) is not on the PATH. Install Helm, or set HELM=path." >&2; exit 1; }
	@$(MAKE) --no-print-directory build
	@if $(HELM) plugin list | grep -q '^kagenti[[:space:]]'; then $(HELM) plugin uninstall kagenti; fi
	@plugins=$$($(HELM) env HELM_PLUGINS) && ci/stage-plugin.sh bin/helm-kagenti "$$plugins/kagenti"
	@echo "Installed. Try: helm kagenti doctor"

image: ## Build the image of the server and the proxy with Docker (IMAGE=name:tag)
	docker build --build-arg VERSION=$(VERSION) --tag $(IMAGE) .

generate: ## Regenerate the CRD, the chart's README, the manual's reference, versions, golden files and pictures
	ci/generate.sh
	go test ./server/inject ./ci/integration -run Golden -update

lint: ## Run golangci-lint (with go vet), shellcheck, actionlint, helm lint, ruff and eslint; check generated files
	@ci/tools.sh golangci-lint shellcheck actionlint helm3 helm4 >/dev/null
	ci/generate.sh --check
	$(call tool,golangci-lint)/golangci-lint run
	$(call tool,shellcheck)/shellcheck -x .ci/run plugin/plugin.complete $$(find ci docs plugin server -name '*.sh')
	$(call tool,actionlint)/actionlint -shellcheck $(call tool,shellcheck)/shellcheck .github/workflows/* docs/examples/*-workflow.yml
	$(call tool,helm3)/helm lint --strict chart
	$(call tool,helm4)/helm lint --strict chart
	ci/interop/lint.sh

vulncheck: ## Look for known vulnerabilities in what we ship; asks the Go vulnerability database
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 $(VULNCHECK_FLAGS) ./server/... ./plugin/...

test-unit: ## Run the tests that need no cluster, with the race detector and coverage
	@ci/test-unit.sh

test: build ## Run unit and integration tests on a real control plane (RACE=1 adds the race detector)
	@ci/tools.sh kubernetes helm3 helm4 >/dev/null
ifeq ($(filter-out 0,$(RACE)),)
	$(GO_TEST) ./...
else
	ci/test-unit.sh
	@# Under the race detector, the property tests check only a tenth of their Pods.
	$(GO_TEST) ./ci/integration ./ci/property
endif

test-oldest: export KUBERNETES_VERSION := 1.29.4
test-oldest: build ## Run the integration tests that depend on the version, on the oldest supported Kubernetes
	@ci/tools.sh kubernetes helm3 helm4 >/dev/null
	$(GO_TEST) ./ci/integration -oldest

compat: build ## Upgrade from each release, and check that no released name has gone; needs Git history
	@ci/tools.sh kubernetes helm3 helm4 >/dev/null
	$(GO_TEST) -tags compat ./ci/compat $(COMPAT_FLAGS)

interop: build ## Test the proxy with Keycloak, oidc-provider and the official MCP and A2A SDKs
	@ci/tools.sh kubernetes helm4 keycloak node node24 python >/dev/null
	$(GO_TEST) -tags interop -v ./ci/interop $(INTEROP_FLAGS)

e2e: build ## Run real Pods and the fault drills (CLUSTER=kind|node|current)
	ci/e2e/run.sh $(CLUSTER) $(E2E_FLAGS)

bench: build ## Measure the proxy, the server and the plugin (BENCH_FLAGS=-only=proxy)
	@go build -o bin/ ./ci/bench/...
	@bin/bench $(BENCH_FLAGS)

figures: build ## Run every benchmark, and put the results into the manual
	@go build -o bin/ ./ci/bench/...
	sed '/^## Results$$/,$$d' docs/reference/figures.md >bin/figures.md
	bin/bench >>bin/figures.md
	mv bin/figures.md docs/reference/figures.md

dist: ## Build the chart, the plugin archives, the image and their SBOMs into dist/ (DIST_FLAGS=-help)
	@go build -o bin/dist ./ci/dist
	GOFLAGS="$$(go env GOFLAGS) -trimpath" bin/dist $(DIST_FLAGS)

demo: build ## Install the chart on a local control plane and inject a Pod (KEEP=1 leaves it up)
	@go build -o bin/demo ./ci/demo
	@bin/demo $(if $(filter-out 0,$(KEEP)),-keep)

demo-down: ## Stop the cluster that KEEP=1 left up
	@go run ./ci/demo -down

clean: ## Remove built and fetched programs
	rm -rf bin dist .compat .tools
