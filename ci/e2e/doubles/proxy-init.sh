#!/usr/bin/env bash
# Redirects the Pod's TCP traffic from the variables that the real proxy-init reads.
set -euo pipefail
: "${POD_IP:?}" "${PROXY_PORT:?}" "${INBOUND_PROXY_PORT:?}" "${PROXY_UID:?}"
nat() { "${IPTABLES_CMD:-iptables}" -t nat -A "$@"; }
IFS=,
nat OUTPUT -m owner --uid-owner "$PROXY_UID" -j RETURN
nat OUTPUT -d 127.0.0.0/8 -j RETURN
for port in $OUTBOUND_PORTS_EXCLUDE; do nat OUTPUT -p tcp --dport "$port" -j RETURN; done
nat OUTPUT -p tcp -j REDIRECT --to-ports "$PROXY_PORT"
for port in ${INBOUND_PORTS_EXCLUDE-}; do nat PREROUTING -p tcp --dport "$port" -j RETURN; done
nat PREROUTING -p tcp -j REDIRECT --to-ports "$INBOUND_PROXY_PORT"
