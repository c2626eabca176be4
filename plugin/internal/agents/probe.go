package agents

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// maxProbedPorts bounds the requests to one Pod.
const maxProbedPorts = 16

// Prober sends requests to running Pods.
type Prober struct {
	// MaxPods bounds the Pods of all workloads together. Each workload gets its first before any gets its second.
	MaxPods int
	// Send fills in the answers.
	Send func([]*cluster.Probe) error
}

// podProbes are the requests to one Pod.
type podProbes struct {
	agent *Agent
	pod   *Pod
	// fronts go to the ports that the proxy protects, and back to the app's moved port, if it has one.
	fronts []*cluster.Probe
	back   *cluster.Probe
	// status is nil for a proxy that has none.
	status *cluster.Probe
}

// probe calls each running proxy without a token, and reads its status.
func (p *Prober) probe(selected []*Agent) error {
	var rounds [][]podProbes
	for _, a := range selected {
		for i, planned := range a.planProbes() {
			if i == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[i] = append(rounds[i], planned)
		}
	}
	all := slices.Concat(rounds...)
	sent := all[:min(len(all), p.MaxPods)]
	for _, left := range all[len(sent):] {
		left.agent.notProved(fmt.Sprintf("some of its Pods were not probed, since this command probes at most %d", p.MaxPods),
			finding.Remedy{Advice: "probe fewer workloads at a time, with helm kagenti status --probe and -n or -l"})
	}

	var probes []*cluster.Probe
	for _, planned := range sent {
		probes = append(probes, planned.fronts...)
		probes = append(probes, planned.back, planned.status)
	}
	if err := p.Send(slices.DeleteFunc(probes, func(probe *cluster.Probe) bool { return probe == nil })); err != nil {
		return err
	}
	for _, answered := range sent {
		answered.judge()
	}
	return nil
}

// planProbes leaves out a Pod whose proxy has not started, since nothing reaches its app.
func (a *Agent) planProbes() []podProbes {
	var all []podProbes
	for i := range a.Pods {
		pod := &a.Pods[i]
		isReady := pod.IsReady() || proxyStatusOf(pod.Pod).Ready
		if pod.Exposure.Proxy == nil || !isReady && !HasUnreadyProxy(pod.Pod) {
			continue
		}
		planned := podProbes{agent: a, pod: pod, status: pod.HealthPage(proxyconfig.StatusPath)}
		if isReady {
			planned.planRequests()
		} else {
			a.notProved("the proxy of Pod "+pod.Name+" "+UnreadyProxyState, ProxyStatusFix(pod.Pod))
		}
		all = append(all, planned)
	}
	a.WasProbed = len(all) > 0
	if !a.WasProbed && a.TypicalPod().Exposure.Proxy != nil {
		a.notProved("it has no ready Pod with a proxy", checkReachability)
	}
	return all
}

func (p *podProbes) planRequests() {
	exposure := p.pod.Exposure
	// An earlier release could take a mesh's port for the app's.
	ports := slices.DeleteFunc(slices.Clone(exposure.ProtectedPorts), exposure.Mesh.Listens)
	if len(ports) == 0 {
		p.agent.notProved("its proxy protects no port of the app", finding.Remedy{Advice: "declare the app's port, and do not exclude it"})
		return
	}
	if len(ports) > maxProbedPorts {
		p.agent.notProved(fmt.Sprintf("only the first %d of its %d protected ports were probed", maxProbedPorts, len(ports)),
			finding.Remedy{Advice: "call each other port without a token, and expect 401"})
		ports = ports[:maxProbedPorts]
	}
	for _, port := range ports {
		p.fronts = append(p.fronts, &cluster.Probe{Pod: p.pod.Pod, Port: port})
	}
	if exposure.MovedPort != 0 {
		p.back = &cluster.Probe{Pod: p.pod.Pod, Port: exposure.MovedPort}
	}
}

func (p *podProbes) judge() {
	for _, probe := range p.fronts {
		p.judgeFront(probe)
	}
	if p.back != nil {
		p.judgeBack(p.back)
	}
	if p.status == nil {
		return
	}
	p.pod.ProxyStatus, p.pod.statusErr = DecodeStatus(p.status)
}

// judgeFront takes only the proxy's 401 for proof. A 403 or a 5xx may come from a mesh, or from a proxy that is broken.
func (p *podProbes) judgeFront(probe *cluster.Probe) {
	a := p.agent
	switch code := probe.StatusCode; {
	case probe.Err != nil:
		a.notProved(fmt.Sprintf("port %d of Pod %s gave no answer: %v", probe.Port, probe.Pod.Name, probe.Err), p.remedy())
	case p.isProxysRefusal(probe):
	case p.mayBeFromMesh(probe):
		a.notProved(p.describeMeshAnswer(probe), p.remedy())
	case code == http.StatusServiceUnavailable && p.pod.Profile == names.BuiltinProfile:
		a.notProved(describeAnswer(probe)+", as its proxy does while it has no signing keys", ProxyStatusFix(probe.Pod))
	case code == http.StatusUnauthorized:
		a.notProved(describeAnswer(probe)+", but not as its proxy does", finding.Remedy{Advice: ReasonFor(codes.AnswersWithoutToken).Fix})
	case code == http.StatusForbidden || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		a.notProved(describeAnswer(probe), checkReachability)
	default:
		a.foundOpen(codes.AnswersWithoutToken, probe)
	}
}

// judgeBack needs a refused connection from a Pod whose proxy has answered. Silence could be a firewall
// that stops only the API server.
func (p *podProbes) judgeBack(probe *cluster.Probe) {
	switch {
	case probe.Err == nil && p.mayBeFromMesh(probe):
		p.agent.notProved("the moved "+p.describeMeshAnswer(probe), p.remedy())
	case probe.Err == nil:
		p.agent.foundOpen(codes.MovedPortOpen, probe)
	case !probe.WasRefused():
		p.agent.notProved(fmt.Sprintf("its moved port %d neither answers nor refuses: %v", probe.Port, probe.Err), p.remedy())
	}
}

// isProxysRefusal tells the proxy's 401 from a mesh's. Only the built-in proxy has a challenge of its own.
func (p *podProbes) isProxysRefusal(probe *cluster.Probe) bool {
	switch {
	case probe.StatusCode != http.StatusUnauthorized:
		return false
	case p.pod.Profile == names.BuiltinProfile:
		return strings.HasPrefix(probe.Challenge, proxyconfig.Challenge)
	default:
		return p.pod.Exposure.Mesh == nil || bytes.Contains(probe.Body, []byte(`"jwt-validation"`))
	}
}

// mayBeFromMesh is false for the answers that a mesh's sidecar does not make up: a success, and a 404 with a body.
func (p *podProbes) mayBeFromMesh(probe *cluster.Probe) bool {
	isApps := probe.StatusCode < http.StatusMultipleChoices || probe.StatusCode == http.StatusNotFound && len(probe.Body) > 0
	return !isApps && p.pod.Exposure.Mesh != nil
}

func (p *podProbes) describeMeshAnswer(probe *cluster.Probe) string {
	return describeAnswer(probe) + ", which may be " + p.pod.Exposure.Mesh.Name + "'s own answer"
}

func describeAnswer(probe *cluster.Probe) string {
	return fmt.Sprintf("port %d of Pod %s answered a request without a token with HTTP %d", probe.Port, probe.Pod.Name, probe.StatusCode)
}

var checkReachability = finding.Remedy{
	Advice: "check that it has a ready Pod, that you may get pods/proxy, and that the API server can reach Pods",
}

// remedy is for a probe that proves nothing.
func (p *podProbes) remedy() finding.Remedy {
	if p.pod.Exposure.Mesh == nil {
		return checkReachability
	}
	return finding.Remedy{Advice: "the API server is outside the mesh, so call that port without a token from a Pod " +
		"that the mesh lets in; expect 401, or no answer from the app on a moved port"}
}

func (a *Agent) foundOpen(code codes.Code, probe *cluster.Probe) {
	reason := ReasonFor(code)
	a.Protection = a.Protection.Add(reason)
	a.Probed.Add(finding.New(code, a.Subject(), describeAnswer(probe)).WithFix(reason.Fix))
}

// notProved keeps only the first cause.
func (a *Agent) notProved(cause string, remedy finding.Remedy) {
	if a.NotProved == nil {
		a.NotProved = new(finding.New(codes.NotProved, a.Subject(), cause).WithRemedy(remedy))
	}
}
