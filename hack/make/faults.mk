SEEDS ?= 100000
FOR ?= 30m

.PHONY: simulate
simulate: ## Run the simulation for SEEDS seeds or the time FOR, whichever ends first
	go test ./test/simulation -run TestPromisesHold -count=1 -timeout 0 -v -seeds $(SEEDS) -for $(FOR)

.PHONY: planted-bugs
planted-bugs: ## Show that the simulation catches bugs that are planted against the promises
	go run ./hack/plantedbugs

APPLICATIONS ?= 500

.PHONY: chaos
chaos: ## Run APPLICATIONS jobs on two replicas while the leader, the API server, Kueue and requests fail
	@hack/tool control-plane >/dev/null
	@hack/tool kueue >/dev/null
	cd test/chaos && go test -tags chaos -timeout 45m -ginkgo.v -applications $(APPLICATIONS)

INPUTS ?= 20000

.PHONY: fuzz
fuzz: ## Run each fuzz target on INPUTS inputs
	@hack/fuzz $(INPUTS)
