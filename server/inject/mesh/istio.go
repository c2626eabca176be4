package mesh

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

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
