CHART := charts/stoker
# Release builds set VERSION. Otherwise it is the chart's, so that the chart finds the image with no values set.
VERSION ?= $(shell sed -n 's/^appVersion: *//p' $(CHART)/Chart.yaml)
IMAGE_REGISTRY ?= localhost
IMAGE_REPOSITORY ?= stoker
IMAGE := $(IMAGE_REGISTRY)/$(IMAGE_REPOSITORY):$(VERSION)
IMAGE_ARCHIVE ?= dist/stoker-image.tar
PLATFORMS ?= $(shell go env GOOS)/$(shell go env GOARCH)
LDFLAGS := -s -w -X github.com/stoker-operator/stoker/internal/version.Version=$(VERSION)

.PHONY: build
build: ## Build stoker and kubectl-stoker into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

# Fills the build cache with the operator's packages, so that the image needs only a link.
.PHONY: compile
compile:
	go build ./internal/operator

.PHONY: image
image: ## Build and check the image with buildah, offline, into dist/stoker-image.tar
	hack/image $(IMAGE) $(VERSION) $(IMAGE_ARCHIVE)

.PHONY: dist
dist: dist-chart dist-manifest dist-binaries ## Package the charts, one install manifest and the binaries for PLATFORMS into dist/
	cd dist && shasum -a 256 stoker-$(VERSION:v%=%).tgz stoker-tenants-$(VERSION:v%=%).tgz install.yaml stoker_$(VERSION)_*.tar.gz >SHA256SUMS

.PHONY: dist-chart
dist-chart:
	stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	cp -R $(CHART) "$$stage/stoker"; cp LICENSE "$$stage/stoker/"; \
	sed -e 's|^  registry: .*|  registry: $(IMAGE_REGISTRY)|' -e 's|^  repository: .*|  repository: $(IMAGE_REPOSITORY)|' \
	  $(CHART)/values.yaml >"$$stage/stoker/values.yaml"; \
	"$$(hack/tool helm)" package "$$stage/stoker" --version $(VERSION:v%=%) --app-version $(VERSION) --destination dist
	"$$(hack/tool helm)" package charts/stoker-tenants --version $(VERSION:v%=%) --destination dist

.PHONY: dist-manifest
dist-manifest:
	mkdir -p dist
	"$$(hack/tool kustomize)" build config/default | sed 's|image: localhost/stoker:.*|image: $(IMAGE)|' >dist/install.yaml

.PHONY: dist-binaries
dist-binaries:
	mkdir -p dist
	stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	for platform in $(PLATFORMS); do \
	  GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -ldflags '$(LDFLAGS)' -o "$$stage/$$platform/" ./cmd/...; \
	  cp LICENSE "$$stage/$$platform/"; \
	  (cd "$$stage/$$platform" && tar -czf - *) >"dist/stoker_$(VERSION)_$${platform/\//_}.tar.gz"; \
	done
