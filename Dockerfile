# Both base images are arguments, so that a mirror or a hardened base can stand in.
ARG BUILD_IMAGE=docker.io/library/golang:1.26
ARG RUNTIME_IMAGE=scratch

# Go cross-compiles, so every architecture builds at native speed, without emulation.
FROM --platform=$BUILDPLATFORM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY crds crds
COPY server server
ARG TARGETOS TARGETARCH
ARG VERSION=dev
ENV CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH
RUN go build -ldflags "-s -w -X main.version=$VERSION" -o /kagenti-webhook ./server
RUN go build -ldflags "-s -w -X main.version=$VERSION" -o /kagenti-proxy ./server/proxy

FROM ${RUNTIME_IMAGE}
COPY --from=build /kagenti-webhook /kagenti-proxy /
USER 65532:65532
ENTRYPOINT ["/kagenti-webhook"]
