# Each area keeps its targets in hack/make. `make help` lists them.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

# The Dockerfile and hack/tool compile with the same settings, so that tests, tools and the image share a build cache.
# Every binary is linked without debug information, and making it anyway takes a fifth of the compiler's time.
export CGO_ENABLED ?= 0
export GOFLAGS := $(filter-out -gcflags=all=-dwarf=false,$(shell go env GOFLAGS)) -gcflags=all=-dwarf=false

include $(sort $(wildcard hack/make/*.mk))

.PHONY: help
help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sort | awk -F ':.*## ' '{printf "  %-16s %s\n", $$1, $$2}'
