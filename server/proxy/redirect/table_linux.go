package redirect

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

// tableName is that of the one table, which is of the family inet and so covers IPv4 and IPv6.
const tableName = "kagenti"

// iptables has its NAT rules, and so Istio's, at priority -100 in both backends. The first chain that translates a connection wins.
const (
	beforeMesh     = -110
	afterMesh      = -90
	filterPriority = 0
)

const (
	// istioInboundPort is where Istio redirects plain traffic.
	istioInboundPort = 15006
	// ztunnelMark is on the connections that ztunnel makes from inside the Pod.
	ztunnelMark = 0x539
	// ztunnelLaterMark replaces it after a connection's first packet, so a resent SYN has this one.
	ztunnelLaterMark = 0x111
	// istioMarkMask is the bits of a mark that Istio uses.
	istioMarkMask = 0xfff
)

// sidecarSources are where Istio's sidecar calls the app from.
var sidecarSources = []netip.Addr{netip.MustParseAddr("127.0.0.6"), netip.MustParseAddr("::6")}

func writeTable(p ports) error {
	addresses, err := podAddresses()
	if err != nil {
		return fmt.Errorf("list the Pod's addresses: %w", err)
	}
	t, err := replaceTable(tableName)
	if err != nil {
		return err
	}
	if p.app != 0 {
		redirectAppPort(t, p, addresses)
	}
	if err := closePorts(t, p); err != nil {
		return err
	}
	return t.commit()
}

// podAddresses stands in for "fib daddr type local", which some kernels are built without.
// On an address that the Pod gets later, the app's port is closed.
func podAddresses() ([]netip.Addr, error) {
	networks, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	var addresses []netip.Addr
	for _, network := range networks {
		prefix, err := netip.ParsePrefix(network.String())
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, prefix.Addr())
	}
	return addresses, nil
}

func redirectAppPort(t table, p ports, addresses []netip.Addr) {
	// DNAT with only a port keeps the Pod's address. "redirect" would send local traffic to
	// loopback, where the caller's address, which Istio keeps, cannot be routed.
	toProxy := t.chain("to_proxy")
	for _, address := range addresses {
		toProxy.rule(daddr(address), tcp, dport(p.app), dnatToPort(familyOf(address), p.inbound))
	}

	// Callers from outside go to Istio first, so that its policies see them.
	// What Istio accepts untranslated, such as the kubelet's probes, still comes here.
	callers := t.baseChain("callers", nftables.ChainTypeNAT, nftables.ChainHookPrerouting, afterMesh)
	callers.rule(jump(toProxy))

	// Istio delivers from inside the Pod, and would hand that traffic straight to the app.
	deliveries := t.baseChain("mesh_deliveries", nftables.ChainTypeNAT, nftables.ChainHookOutput, beforeMesh)
	deliveries.rule(mark(istioMarkMask, is, ztunnelMark), jump(toProxy))
	for _, source := range sidecarSources {
		deliveries.rule(saddr(is, source), jump(toProxy))
	}
}

func closePorts(t table, p ports) error {
	open, err := t.portSet("open_ports", p.open)
	if err != nil {
		return err
	}
	excluded, err := t.portSet("excluded_ports", p.excluded)
	if err != nil {
		return err
	}

	input := t.baseChain("input", nftables.ChainTypeFilter, nftables.ChainHookInput, filterPriority)
	input.rule(ct(expr.CtKeySTATE, stateEstablished|stateRelated), accept)
	input.rule(icmp, accept)
	input.rule(icmpv6, accept)
	if p.app != 0 {
		input.rule(tcp, dport(p.inbound), accept)
	}
	input.rule(tcp, dportIn(open), accept)
	input.rule(tcp, dportIn(excluded), accept)
	input.rule(udp, dportIn(excluded), accept)
	input.rule(tcp, dport(istioInboundPort), ct(expr.CtKeySTATUS, statusDNAT), accept)
	// The Pod's containers may call each other, but the mesh speaks for callers from outside.
	for _, source := range sidecarSources {
		input.rule(iifname("lo"), saddr(isNot, source), mark(istioMarkMask, isNot, ztunnelMark), mark(istioMarkMask, isNot, ztunnelLaterMark), accept)
	}
	// A late packet of a healthy connection can count as invalid, and a reset would end that connection.
	input.rule(ct(expr.CtKeySTATE, stateInvalid), drop)
	input.rule(tcp, rejectWithTCPReset)
	input.rule(rejectWithPortUnreachable)
	return nil
}
