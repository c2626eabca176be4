# Upstream's image has bash, in which the preStop hook of an ordinary proxy-sidecar is written.
ARG BASH_IMAGE=docker.io/library/debian:12-slim

FROM scratch AS pause
COPY double /double
ENTRYPOINT ["/double", "pause"]

FROM scratch AS app
COPY double /double
USER 2000
ENTRYPOINT ["/double"]

# The program that E2E_AUTHBRIDGE names, at the path and with the user that the engine expects.
FROM ${BASH_IMAGE} AS authbridge-proxy
COPY authbridge-proxy /usr/local/bin/authbridge-proxy
USER 1001
