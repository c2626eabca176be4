// Package mesh recognises the sidecar of a service mesh in a Pod, and knows its ports and how it delivers.
package mesh

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// AmbientPort is where Istio's ztunnel takes traffic. It adds no container, so any Pod may have it.
const AmbientPort = 15008

// Mesh is a service mesh that puts a proxy into Pods.
type Mesh struct {
	Name string

	// optOut is what keeps its sidecar out of a Pod.
	optOut string
	// userVariable is empty if the redirect does not know the mesh.
	userVariable string
	isProxy      func(*patch.Container) bool
	// helpers names its other containers.
	helpers []string
	// portVariables end in a port on which its proxy listens, but which it does not declare.
	portVariables []string
}

// The meshes that the redirect knows. A name is not enough for their proxies, since their ports stay open.
var (
	Istio = &Mesh{
		Name:          "Istio",
		optOut:        `label the Pod sidecar.istio.io/inject: "false"`,
		userVariable:  proxyconfig.IstioUserVariable,
		isProxy:       isIstioProxy,
		helpers:       []string{"istio-init", "istio-validation", "enable-core-dump"},
		portVariables: []string{"ENVOY_SECURE_METRICS_PORT", "ENVOY_SECURE_MERGED_METRICS_PORT"},
	}
	Linkerd = &Mesh{
		Name:         "Linkerd",
		optOut:       "annotate the Pod linkerd.io/inject: disabled",
		userVariable: proxyconfig.LinkerdUserVariable,
		isProxy: func(c *patch.Container) bool {
			return c.Name == "linkerd-proxy" && c.Env.Has(linkerdInboundVariable)
		},
		helpers:       []string{"linkerd-init", "linkerd-network-validator", "linkerd-debug"},
		portVariables: []string{linkerdInboundVariable, "LINKERD2_PROXY_ADMIN_LISTEN_ADDR", "LINKERD2_PROXY_CONTROL_LISTEN_ADDR"},
	}
)

const linkerdInboundVariable = "LINKERD2_PROXY_INBOUND_LISTEN_ADDR"

var meshes = []*Mesh{
	Istio,
	Linkerd,
	{
		Name:    "Kuma",
		optOut:  "label the Pod kuma.io/sidecar-injection: disabled",
		isProxy: func(c *patch.Container) bool { return c.Name == "kuma-sidecar" },
	},
	{
		Name:   "Consul",
		optOut: `annotate the Pod consul.hashicorp.com/connect-inject: "false"`,
		// A Pod with several services has one for each, with a suffix.
		isProxy: func(c *patch.Container) bool { return strings.HasPrefix(c.Name, "consul-dataplane") },
	},
}

// Sidecar is a mesh's proxy in one Pod. Its methods accept nil, which is a Pod without one.
type Sidecar struct {
	*Mesh
	Proxy *patch.Container
	// User is the ID as which the proxy runs, or nil if the Pod does not say.
	User *int64
	// Ports are those of the proxy itself, which must stay open.
	Ports parse.Ports
	agent Agent
	// second is another mesh in the same Pod, or nil.
	second *Mesh
}

// Find returns the mesh's proxy among a Pod's containers, or nil. podUser is the Pod's runAsUser.
func Find(containers iter.Seq[*patch.Container], annotations map[string]string, podUser *int64) *Sidecar {
	var found *Sidecar
	for container := range containers {
		index := slices.IndexFunc(meshes, func(mesh *Mesh) bool { return mesh.isProxy(container) })
		switch {
		case index < 0:
		case found == nil:
			found = newSidecar(meshes[index], container, annotations, podUser)
		default:
			found.second = meshes[index]
		}
	}
	return found
}

func newSidecar(mesh *Mesh, proxy *patch.Container, annotations map[string]string, podUser *int64) *Sidecar {
	s := &Sidecar{Mesh: mesh, Proxy: proxy, User: proxy.SecurityContext.UserOr(podUser)}
	for _, port := range proxy.Ports {
		s.addPort(fmt.Sprint(port.ContainerPort))
	}
	for _, name := range mesh.portVariables {
		address := proxy.Env.Value(name)
		s.addPort(address[strings.LastIndex(address, ":")+1:])
	}
	if mesh == Istio {
		s.addIstioDefaults(annotations)
	}
	s.Ports = parse.Union(s.Ports, nil)
	return s
}

// addPort ignores text that is no port.
func (s *Sidecar) addPort(text string) {
	if number, err := parse.PortNumber(text); err == nil {
		s.Ports = append(s.Ports, parse.Port(uint16(number)))
	}
}

// Owns reports whether the container is one of the mesh's.
func (s *Sidecar) Owns(container string) bool {
	return s != nil && (container == s.Proxy.Name || slices.Contains(s.helpers, container))
}

// Listens reports whether the port is one of the proxy's own.
func (s *Sidecar) Listens(port int32) bool {
	return s != nil && s.Ports.Contains(port)
}

// WhyUnsafe says how the mesh could deliver past the token check, and what to do. Both are empty if it cannot.
// redirected is for capture: iptables, where the redirect must tell deliveries from the Pod's own calls.
func (s *Sidecar) WhyUnsafe(redirected bool) (cause, fix string) {
	switch {
	case s == nil:
	case s.userVariable == "":
		return s.Name + "'s sidecar can deliver on loopback, as the Pod's own containers do", s.optOut
	case s.second != nil:
		return "the Pod has the sidecars of both " + s.Name + " and " + s.second.Name, s.second.optOut
	case redirected && s.User == nil:
		return fmt.Sprintf("container %q has no runAsUser, by which its deliveries are recognised", s.Proxy.Name),
			"set runAsUser on that container"
	case redirected && s.usesTPROXY():
		return "what Istio delivers in its TPROXY mode cannot be redirected",
			"annotate the Pod sidecar.istio.io/interceptionMode: REDIRECT"
	}
	return "", ""
}

// UserVariable tells the redirect as which user the proxy runs. WhyUnsafe must have found nothing.
func (s *Sidecar) UserVariable() corev1.EnvVar {
	return corev1.EnvVar{Name: s.userVariable, Value: fmt.Sprint(*s.User)}
}

// ProbersVariable is where Istio's injector keeps the probes and hooks that it has pointed at its agent.
const ProbersVariable = "ISTIO_KUBE_APP_PROBERS"

// Istio's defaults.
const (
	istioUser       = 1337
	istioAgentPort  = 15020
	istioHealthPort = 15021
	istioStatsPort  = 15090
)

// isIstioProxy also takes the placeholder with which a Pod template adjusts the sidecar that Istio will add.
func isIstioProxy(c *patch.Container) bool {
	return c.Name == "istio-proxy" && (c.Env.Has("PILOT_CERT_PROVIDER") || c.Image == "auto")
}

func (s *Sidecar) usesTPROXY() bool {
	return s.Proxy.Env.Value("ISTIO_META_INTERCEPTION_MODE") == "TPROXY"
}

func (s *Sidecar) addIstioDefaults(annotations map[string]string) {
	meshWide := struct{ StatusPort, ProxyAdminPort int32 }{StatusPort: istioAgentPort}
	_ = json.Unmarshal([]byte(s.Proxy.Env.Value("PROXY_CONFIG")), &meshWide) // It has only what differs from the defaults.
	s.agent = readAgent(s.Proxy)
	if s.Proxy.Image != "auto" {
		s.agent.Port, _ = parse.PortNumber(cmp.Or(annotations["status.sidecar.istio.io/port"], fmt.Sprint(meshWide.StatusPort)))
	}

	s.Ports = append(s.Ports, parse.Port(istioHealthPort), parse.Port(istioStatsPort))
	s.addPort(fmt.Sprint(s.agent.Port))
	// Envoy binds this one on loopback, where the agent must reach it.
	s.addPort(fmt.Sprint(meshWide.ProxyAdminPort))
	if s.User == nil {
		s.User = new(int64(istioUser))
	}
}

// Agent is the part of Istio's sidecar that calls the app for the kubelet and for Prometheus.
// It passes the app's answers on to anyone who asks.
type Agent struct {
	// Port is 0 if it is turned off, or not injected yet.
	Port int32
	// Probers has the original of each probe and hook, by the path at which the agent serves it.
	Probers map[string]corev1.Probe
	// Scrapes are the pages of the app that it merges into its own metrics.
	Scrapes []proxyconfig.Scrape
}

// readAgent passes over variables that it cannot read. The agent does not start with those.
func readAgent(proxy *patch.Container) Agent {
	agent := Agent{Probers: map[string]corev1.Probe{}, Scrapes: readScrapes(proxy.Env.Value("ISTIO_PROMETHEUS_ANNOTATIONS"))}
	var probers map[string]corev1.Probe
	if json.Unmarshal([]byte(proxy.Env.Value(ProbersVariable)), &probers) == nil && probers != nil {
		agent.Probers = probers
	}
	return agent
}

func readScrapes(encoded string) []proxyconfig.Scrape {
	type target struct{ Port, Path string }
	var annotations struct {
		target
		Scrape  string
		Targets []target
	}
	if json.Unmarshal([]byte(encoded), &annotations) != nil || annotations.Scrape == "false" {
		return nil
	}
	targets := annotations.Targets
	if len(targets) == 0 {
		targets = []target{annotations.target}
	}

	var scrapes []proxyconfig.Scrape
	for _, each := range targets {
		if port, err := parse.PortNumber(cmp.Or(each.Port, "80")); err == nil {
			scrapes = append(scrapes, proxyconfig.Scrape{Port: port, Path: cmp.Or(each.Path, "/metrics")})
		}
	}
	return scrapes
}

// agentEndings are the last part of the agent's path for each kind of probe. It accepts no others.
var agentEndings = map[patch.CallKind]string{
	patch.StartupProbe:   "startupz",
	patch.ReadinessProbe: "readyz",
	patch.LivenessProbe:  "livez",
}

// ProberPath is the path at which the agent serves a container's probe.
func ProberPath(container string, kind patch.CallKind) string {
	return "/app-health/" + container + "/" + agentEndings[kind]
}

// Agent returns that of Istio's sidecar. In any other Pod it has no port, probers or scrapes.
func (s *Sidecar) Agent() Agent {
	if s == nil {
		return Agent{}
	}
	return s.agent
}
