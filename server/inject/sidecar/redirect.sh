#!/bin/sh
# Sends the app's port to the proxy and closes every other port, over IPv4 and IPv6.
# It fails if it cannot, so that the app never starts unprotected.
#
#   KAGENTI_APP_PORT    the port to redirect; unset if the app has none
#   INBOUND_PROXY_PORT  where the proxy listens
#   OPEN_PORTS          TCP ports of the proxy and of the mesh
#   EXCLUDED_PORTS      TCP and UDP ports of the app that need no token
#   IPTABLES_CMD        the IPv4 command; unset to take the first that works
#
# Lists have commas. Kubernetes expands a dollar sign before a parenthesis or another
# dollar sign, so the script has neither. Pods get it without the comment lines.
set -eu
IFS=,

rule() {
  "$command" -w "$@"
}

new_chain() {
  rule -t "$1" -N "$2" 2>/dev/null || rule -t "$1" -F "$2"
}

# DNAT with only a port keeps the Pod's address. REDIRECT would send local traffic to
# loopback, where the caller's address, which Istio keeps, cannot be routed.
redirect() {
  new_chain nat KAGENTI_PROXY
  rule -t nat -A KAGENTI_PROXY -p tcp --dport "$KAGENTI_APP_PORT" -m addrtype --dst-type LOCAL \
    -j DNAT --to-destination ":$INBOUND_PROXY_PORT"
  # This goes after Istio's own rules, so that its policies still see the traffic first.
  rule -t nat -A PREROUTING -j KAGENTI_PROXY
  # These go before them, since Istio would hand this traffic straight to the app: the kubelet's
  # probes in an ambient mesh, and what ztunnel or a sidecar delivers from inside the Pod.
  rule -t nat -I PREROUTING -s "$probe_source" -j KAGENTI_PROXY
  rule -t nat -I OUTPUT -m mark --mark 0x539/0xfff -j KAGENTI_PROXY
  rule -t nat -I OUTPUT -s "$sidecar_source" -j KAGENTI_PROXY
}

allow() {
  rule -A KAGENTI_INBOUND "$@" -j RETURN
}

close_ports() {
  new_chain filter KAGENTI_INBOUND
  allow -m conntrack --ctstate ESTABLISHED,RELATED
  allow -p "$icmp"
  for port in $INBOUND_PROXY_PORT $OPEN_PORTS; do
    allow -p tcp --dport "$port"
  done
  for port in ${EXCLUDED_PORTS-}; do
    allow -p tcp --dport "$port"
    allow -p udp --dport "$port"
  done
  # Istio redirects plain traffic to this port of its own.
  allow -p tcp --dport 15006 -m conntrack --ctstate DNAT
  # The Pod's containers may call each other, but the mesh speaks for callers from outside.
  # Istio changes ztunnel's mark to 0x111 after a connection's first packet, so a resent SYN has that one.
  allow -i lo ! -s "$sidecar_source" -m mark ! --mark 0x539/0xfff -m mark ! --mark 0x111/0xfff
  rule -A KAGENTI_INBOUND -j DROP
  rule -I INPUT -j KAGENTI_INBOUND
}

# The kubelet may run an init container again. The last rule shows that all are there.
protect() {
  if rule -C INPUT -j KAGENTI_INBOUND 2>/dev/null; then
    return
  fi
  if [ -n "${KAGENTI_APP_PORT-}" ] && [ "$routable" = true ]; then
    redirect
  fi
  close_ports
}

command=${IPTABLES_CMD:-iptables}
if [ -z "${IPTABLES_CMD-}" ] && ! rule -t nat -S >/dev/null 2>&1; then
  command=iptables-legacy
fi
routable=true icmp=icmp probe_source=169.254.7.127 sidecar_source=127.0.0.6
protect

# A Pod with only a link-local address can be reached from its node, but not through a Service.
# Its ports are closed without the redirect, which some nodes have no IPv6 module for.
has_ipv6=false routable=false
if [ -e /proc/net/if_inet6 ]; then
  while IFS=' ' read -r _ _ _ scope _ device; do
    [ "$device" = lo ] || has_ipv6=true
    [ "$scope" != 00 ] || routable=true
  done </proc/net/if_inet6
fi
if [ "$has_ipv6" = true ]; then
  command=${command%iptables*}ip6tables${command##*iptables}
  icmp=ipv6-icmp probe_source=fd16:9254:7127:1337:ffff:ffff:ffff:ffff sidecar_source=::6
  protect
fi
echo "port ${KAGENTI_APP_PORT:-none} goes to the proxy; TCP $OPEN_PORTS and the excluded ports (${EXCLUDED_PORTS:-none}) are open"
