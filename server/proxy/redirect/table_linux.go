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

// iptables has its NAT rules, and so a mesh's, at priority -100 in both backends. The first chain that translates a connection wins.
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

// istioPorts are where the parts of Istio's sidecar call each other, as its agent does Envoy's admin port.
var istioPorts = portRange{15000, 15099}

// sidecarSources are where Istio's sidecar calls the app from.
var sidecarSources = []netip.Addr{netip.MustParseAddr("127.0.0.6"), netip.MustParseAddr("::6")}

func writeTable(v variables) error {
	addresses, err := podAddresses()
	if err != nil {
		return fmt.Errorf("list the Pod's addresses: %w", err)
	}
	t, err := replaceTable(tableName)
	if err != nil {
		return err
	}
	if v.health != 0 {
		keepHealthPortFromMesh(t, v.health, addresses)
	}
	if len(v.app) > 0 {
		if err := redirectAppPorts(t, v, addresses); err != nil {
			return err
		}
	}
	if err := closePorts(t, v); err != nil {
		return err
	}
	return t.commit()
}

// podAddresses stands in for "fib daddr type local", which some kernels are built without.
// On an address that the Pod gets later, the app's ports are closed.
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

// keepHealthPortFromMesh lets the kubelet in while a mesh's proxy is down, or admits only the mesh.
// It translates the port to itself, after which no other chain can translate it.
func keepHealthPortFromMesh(t table, port uint16, addresses []netip.Addr) {
	health := t.baseChain("health", nftables.ChainTypeNAT, nftables.ChainHookPrerouting, beforeMesh)
	for _, address := range addresses {
		health.rule(daddr(address), tcp, dport(port), dnatToPort(familyOf(address), port))
	}
}

func redirectAppPorts(t table, v variables, addresses []netip.Addr) error {
	app, err := t.portSet("app_ports", v.app)
	if err != nil {
		return err
	}

	// DNAT with only a port keeps the Pod's address. "redirect" would send local traffic to
	// loopback, where the caller's address, which Istio keeps, cannot be routed.
	toProxy := t.chain("to_proxy")
	for _, address := range addresses {
		toProxy.rule(daddr(address), tcp, dportIn(app), dnatToPort(familyOf(address), v.inbound))
	}

	// Callers from outside go to the mesh first, so that its policies see them.
	// What the mesh leaves untranslated, such as a port that it skips, still comes here.
	callers := t.baseChain("callers", nftables.ChainTypeNAT, nftables.ChainHookPrerouting, afterMesh)
	callers.rule(jump(toProxy))

	// A mesh delivers from inside the Pod, and would hand that traffic straight to the app.
	deliveries := t.baseChain("mesh_deliveries", nftables.ChainTypeNAT, nftables.ChainHookOutput, beforeMesh)
	deliveries.rule(mark(istioMarkMask, is, ztunnelMark), jump(toProxy))
	for _, source := range sidecarSources {
		deliveries.rule(saddr(is, source), jump(toProxy))
	}
	if v.linkerdUser != nil {
		deliveries.rule(skuid(*v.linkerdUser), jump(toProxy))
	}

	// A Sidecar resource can make Istio deliver on loopback, from an ordinary address. This chain
	// comes after Istio's, which must get the calls that the app makes to itself through its Service.
	if v.istioUser != nil {
		loopback := t.baseChain("istio_loopback", nftables.ChainTypeNAT, nftables.ChainHookOutput, afterMesh)
		loopback.rule(skuid(*v.istioUser), jump(toProxy))
	}
	return nil
}

func closePorts(t table, v variables) error {
	fromOutside, err := filterForOutside(t, v)
	if err != nil {
		return err
	}

	// The Pod's containers may call each other, but a mesh speaks for callers from outside.
	input := t.baseChain("input", nftables.ChainTypeFilter, nftables.ChainHookInput, filterPriority)
	for _, source := range sidecarSources {
		input.rule(iifname("lo"), saddr(isNot, source), mark(istioMarkMask, isNot, ztunnelMark), mark(istioMarkMask, isNot, ztunnelLaterMark), accept)
	}
	input.rule(jump(fromOutside))

	// Only their user tells Linkerd's deliveries, and Istio's on loopback, from a container's own calls.
	if v.linkerdUser != nil {
		output := t.baseChain("linkerd_output", nftables.ChainTypeFilter, nftables.ChainHookOutput, filterPriority)
		output.rule(oifname("lo"), tcp, skuid(*v.linkerdUser), jump(fromOutside))
	}
	if v.istioUser != nil {
		own, err := t.portSet("istio_ports", []portRange{istioPorts})
		if err != nil {
			return err
		}
		output := t.baseChain("istio_output", nftables.ChainTypeFilter, nftables.ChainHookOutput, filterPriority)
		output.rule(tcp, dportIn(own), accept)
		output.rule(oifname("lo"), tcp, skuid(*v.istioUser), jump(fromOutside))
	}
	return nil
}

// filterForOutside adds the chain that accepts what a caller from outside may reach, and refuses the rest.
func filterForOutside(t table, v variables) (chain, error) {
	open, err := t.portSet("open_ports", v.open)
	if err != nil {
		return chain{}, err
	}
	excluded, err := t.portSet("excluded_ports", v.excluded)
	if err != nil {
		return chain{}, err
	}

	c := t.chain("from_outside")
	c.rule(ct(expr.CtKeySTATE, stateEstablished|stateRelated), accept)
	// IPv6 needs ICMP to find its neighbours, and both versions need it to learn a path's MTU.
	c.rule(icmp, accept)
	c.rule(icmpv6, accept)
	if len(v.app) > 0 {
		c.rule(tcp, dport(v.inbound), accept)
	}
	c.rule(tcp, dportIn(open), accept)
	c.rule(tcp, dportIn(excluded), accept)
	c.rule(udp, dportIn(excluded), accept)
	c.rule(tcp, dport(istioInboundPort), ct(expr.CtKeySTATUS, statusDNAT), accept)
	// A late packet of a healthy connection can count as invalid, and a reset would end that connection.
	c.rule(ct(expr.CtKeySTATE, stateInvalid), drop)
	c.rule(tcp, rejectWithTCPReset)
	c.rule(rejectWithPortUnreachable)
	return c, nil
}
