# Test doubles of an app and of the AuthBridge images, with the real ones' users and tools.
ARG BASE_IMAGE=docker.io/library/debian:stable-slim

FROM scratch AS pause
COPY double /double
ENTRYPOINT ["/double", "pause"]

FROM scratch AS app
COPY double /double
USER 2000
ENTRYPOINT ["/double"]

FROM scratch AS authbridge-proxy
COPY authbridge-proxy /authbridge-proxy
USER 1001
ENTRYPOINT ["/authbridge-proxy"]

# The same proxy under another name, for a rollout.
FROM authbridge-proxy AS authbridge-proxy-next

# The webhook gives this container its script, which needs only sh and iptables.
FROM ${BASE_IMAGE} AS proxy-init
RUN command -v iptables || { apt-get update && apt-get install -y iptables; }
