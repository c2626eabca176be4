#!/usr/bin/env bash
# Redirects the Pod's TCP traffic from the variables that the real proxy-init reads.
set -euo pipefail

# Fail if one of these is unset or empty.
: "${POD_IP:?}" "${PROXY_PORT:?}" "${INBOUND_PROXY_PORT:?}" "${PROXY_UID:?}"

append_nat_rule() {
  "${IPTABLES_CMD:-iptables}" -t nat -A "$@"
}

# The lists of ports are separated by commas.
IFS=,

# Outbound traffic, except the proxy's own, loopback and the excluded ports.
append_nat_rule OUTPUT -m owner --uid-owner "$PROXY_UID" -j RETURN
append_nat_rule OUTPUT -d 127.0.0.0/8 -j RETURN
for port in $OUTBOUND_PORTS_EXCLUDE; do
  append_nat_rule OUTPUT -p tcp --dport "$port" -j RETURN
done
append_nat_rule OUTPUT -p tcp -j REDIRECT --to-ports "$PROXY_PORT"

# Inbound traffic, except the excluded ports.
for port in ${INBOUND_PORTS_EXCLUDE-}; do
  append_nat_rule PREROUTING -p tcp --dport "$port" -j RETURN
done
append_nat_rule PREROUTING -p tcp -j REDIRECT --to-ports "$INBOUND_PROXY_PORT"
