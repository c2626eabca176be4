//go:build e2e

package e2e

import (
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// mesh is what a service mesh does in a Pod's network.
type mesh struct {
	// rules are for iptables-restore. LOOPBACK, SIDECAR_SOURCE and PROBE_SOURCE stand for those addresses of an ipFamily.
	rules string
	// ipCommands are run for each IP family, with the same names.
	ipCommands []string
	// delivery tells the stand-in for the mesh's proxy how to call the app.
	delivery string
	// user runs the mesh's proxy.
	user         int64
	inboundPort  int
	outboundPort int
	// ownPorts are where the mesh's proxy answers for itself.
	ownPorts []int
}

// istioSidecar has the rules of Istio 1.32, for the arguments of istio-init in the fixtures.
var istioSidecar = mesh{
	delivery:     "istio",
	user:         1337,
	inboundPort:  istioInboundPort,
	outboundPort: 15001,
	ownPorts:     []int{istioTunnelPort, istioAgentPort, 15021, 15090},
	ipCommands:   []string{"address add SIDECAR_SOURCE dev lo"},
	rules: `*nat
:ISTIO_INBOUND -
:ISTIO_IN_REDIRECT -
:ISTIO_OUTPUT -
:ISTIO_REDIRECT -
-A PREROUTING -p tcp -j ISTIO_INBOUND
-A ISTIO_INBOUND -p tcp --dport 15008 -j RETURN
-A ISTIO_INBOUND -p tcp --dport 15090 -j RETURN
-A ISTIO_INBOUND -p tcp --dport 15021 -j RETURN
-A ISTIO_INBOUND -p tcp --dport 15020 -j RETURN
-A ISTIO_INBOUND -p tcp -j ISTIO_IN_REDIRECT
-A ISTIO_IN_REDIRECT -p tcp -j REDIRECT --to-ports 15006
-A OUTPUT -j ISTIO_OUTPUT
-A ISTIO_OUTPUT -s SIDECAR_SOURCE -o lo -j RETURN
-A ISTIO_OUTPUT ! -d LOOPBACK -o lo -p tcp ! --dport 15008 -m owner --uid-owner 1337 -j ISTIO_IN_REDIRECT
-A ISTIO_OUTPUT -o lo -m owner ! --uid-owner 1337 -j RETURN
-A ISTIO_OUTPUT -m owner --uid-owner 1337 -j RETURN
-A ISTIO_OUTPUT ! -d LOOPBACK -o lo -p tcp ! --dport 15008 -m owner --gid-owner 1337 -j ISTIO_IN_REDIRECT
-A ISTIO_OUTPUT -o lo -m owner ! --gid-owner 1337 -j RETURN
-A ISTIO_OUTPUT -m owner --gid-owner 1337 -j RETURN
-A ISTIO_OUTPUT -d LOOPBACK -j RETURN
-A ISTIO_OUTPUT -j ISTIO_REDIRECT
-A ISTIO_REDIRECT -p tcp -j REDIRECT --to-ports 15001
COMMIT
`,
}

// istioAmbient has the rules of the CNI plugin of Istio 1.32. Since ztunnel connects
// from the caller's address, the later mark and its route keep the answers inside the Pod.
var istioAmbient = mesh{
	delivery:     "ztunnel",
	inboundPort:  istioInboundPort,
	outboundPort: 15001,
	ownPorts:     []int{istioTunnelPort},
	ipCommands:   []string{"rule add fwmark 0x111/0xfff pref 32764 table 100", "route add local default dev lo table 100"},
	rules: `*raw
:ISTIO_OUTPUT -
:ISTIO_PRERT -
-A PREROUTING -j ISTIO_PRERT
-A ISTIO_PRERT -p udp -m mark ! --mark 0x539/0xfff -m udp --sport 53 -j CT --zone 1
-A OUTPUT -j ISTIO_OUTPUT
-A ISTIO_OUTPUT -p udp -m mark --mark 0x539/0xfff -m udp --dport 53 -j CT --zone 1
COMMIT
*mangle
:ISTIO_OUTPUT -
:ISTIO_PRERT -
-A PREROUTING -j ISTIO_PRERT
-A ISTIO_PRERT -m mark --mark 0x539/0xfff -j CONNMARK --set-xmark 0x111/0xfff
-A OUTPUT -j ISTIO_OUTPUT
-A ISTIO_OUTPUT -m connmark --mark 0x111/0xfff -j CONNMARK --restore-mark
COMMIT
*nat
:ISTIO_OUTPUT -
:ISTIO_PRERT -
-A PREROUTING -j ISTIO_PRERT
-A ISTIO_PRERT -s PROBE_SOURCE -p tcp -m tcp -j ACCEPT
-A ISTIO_PRERT ! -d LOOPBACK -p tcp ! --dport 15008 -m mark ! --mark 0x539/0xfff -j REDIRECT --to-ports 15006
-A OUTPUT -j ISTIO_OUTPUT
-A ISTIO_OUTPUT -d PROBE_SOURCE -p tcp -m tcp -j ACCEPT
-A ISTIO_OUTPUT ! -o lo -p udp -m mark ! --mark 0x539/0xfff -m udp --dport 53 -j REDIRECT --to-ports 15053
-A ISTIO_OUTPUT ! -d LOOPBACK -p tcp --dport 53 -m mark ! --mark 0x539/0xfff -j REDIRECT --to-ports 15053
-A ISTIO_OUTPUT -p tcp -m mark --mark 0x111/0xfff -j ACCEPT
-A ISTIO_OUTPUT ! -d LOOPBACK -o lo -j ACCEPT
-A ISTIO_OUTPUT ! -d LOOPBACK -p tcp -m mark ! --mark 0x539/0xfff -j REDIRECT --to-ports 15001
COMMIT
`,
}

// linkerd has the rules of linkerd2-proxy-init at commit 183e791 of July 2026, without their
// comments, for the arguments of linkerd-init in the fixtures.
var linkerd = mesh{
	delivery:     "linkerd",
	user:         2102,
	inboundPort:  linkerdInboundPort,
	outboundPort: 4140,
	ownPorts:     []int{4190, 4191},
	rules: `*nat
:PROXY_INIT_OUTPUT -
:PROXY_INIT_REDIRECT -
-A PREROUTING -j PROXY_INIT_REDIRECT
-A PROXY_INIT_REDIRECT -p tcp -m multiport --dports 4190,4191,4567,4568 -j RETURN
-A PROXY_INIT_REDIRECT -p tcp -j REDIRECT --to-ports 4143
-A OUTPUT -j PROXY_INIT_OUTPUT
-A PROXY_INIT_OUTPUT -m owner --uid-owner 2102 -j RETURN
-A PROXY_INIT_OUTPUT -o lo -j RETURN
-A PROXY_INIT_OUTPUT -p tcp -m multiport --dports 4567,4568 -j RETURN
-A PROXY_INIT_OUTPUT -p tcp -j REDIRECT --to-ports 4140
COMMIT
`,
}

// backend is that of the iptables with which a mesh writes its rules: nft or legacy.
type backend string

func (b backend) command(family ipFamily) string {
	return family.tablesCommand + "-" + string(b)
}

// writeRules writes those of one IP family into a Pod's network.
func (m mesh) writeRules(pod networkNamespace, b backend, family ipFamily) {
	pod.t.Helper()
	addresses := strings.NewReplacer("LOOPBACK", family.loopback, "SIDECAR_SOURCE", family.sidecarSource, "PROBE_SOURCE", family.probeSource)
	restore := pod.command(b.command(family)+"-restore", "--wait", "--noflush")
	restore.Stdin = strings.NewReader(addresses.Replace(m.rules))
	require.NoError(pod.t, testenv.Run(restore).Err)
	for _, command := range m.ipCommands {
		pod.run(family.ipCommand + " " + addresses.Replace(command))
	}
}
