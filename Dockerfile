# The builder runs on the build machine's own platform and cross-compiles, so no emulation is needed:
#   docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=v0.1.0 .
ARG BUILDER_IMAGE=docker.io/library/golang:1.26.8
# The binary is static, embeds the time zone data and talks only to the API server, so it needs nothing from a base.
ARG BASE_IMAGE=scratch

FROM --platform=$BUILDPLATFORM $BUILDER_IMAGE AS build
# Go's build cache is keyed by path. hack/image sets this to the checkout's, to reuse the host's cache.
ARG SOURCE_DIR=/src
WORKDIR $SOURCE_DIR
COPY go.mod go.sum ./
RUN go mod download
COPY api api
COPY cmd cmd
COPY internal internal
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=devel
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -buildvcs=false -gcflags=all=-dwarf=false -o /out/stoker \
      -ldflags "-s -w -X github.com/stoker-operator/stoker/internal/version.Version=$VERSION" ./cmd/stoker

FROM $BASE_IMAGE
ARG VERSION=devel
LABEL org.opencontainers.image.title="stoker" \
      org.opencontainers.image.description="Runs Apache Spark on Kubernetes under Kueue quota" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="$VERSION"
COPY --from=build /out/stoker /
COPY LICENSE /
USER 65532:65532
ENTRYPOINT ["/stoker"]
