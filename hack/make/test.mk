# Integration specs mostly wait, so more processes than cores pay off.
PROCS ?= 6
export FOCUS ?=

.PHONY: test test-unit test-chart test-simulation test-integration record-release
test: test-unit ## Run test-unit, test-chart, test-simulation and test-integration (no root)
	@$(MAKE) --no-print-directory -j2 test-chart test-simulation
	@$(MAKE) --no-print-directory test-integration

test-unit: ## Run the fast tests, which need only Go
	go test $$(go list ./... | grep -vE '/test/(chart|simulation|integration)(/|$$)')

test-chart: ## Test the chart with Helm on a real API server, and the alert rules with promtool
	@hack/tool control-plane >/dev/null
	go test $(if $(STOKER_KUBERNETES_VERSION),-count=1) ./test/chart/...

test-simulation: ## Run the reconcilers in a model of a cluster, for 300 seeds
	go test ./test/simulation/...

test-integration: ## Run the specs on a real control plane and Kueue; FOCUS=regexp picks some
	@hack/tool control-plane >/dev/null
	@hack/tool kueue >/dev/null
	@echo "==> Building the operator"
	@go build -o bin/stoker ./cmd/stoker
	@echo "==> Running the integration specs"
	@cd test/integration && STOKER_BINARY="$${STOKER_BINARY:-$(CURDIR)/bin/stoker}" \
		go test -timeout 30m -exec '$(CURDIR)/hack/parallel-specs $(PROCS)' $(if $(FOCUS),-ginkgo.focus="$$FOCUS")

record-release: ## Record this tree as a release that later ones must stay compatible with; RELEASE=format-N names it
	@test -n "$(RELEASE)" || { echo "Name the release, as in RELEASE=format-2" >&2; exit 1; }
	@test ! -e test/compatibility/testdata/$(RELEASE) || { echo "$(RELEASE) is recorded already" >&2; exit 1; }
	STOKER_RECORD=$(RELEASE) $(MAKE) test-integration PROCS=1 FOCUS='An upgrade is recorded'
	STOKER_RECORD=$(RELEASE) go test -count=1 ./test/compatibility
