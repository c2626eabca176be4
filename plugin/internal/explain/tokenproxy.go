package explain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// explainToken checks the token against each kind of Pod that the workload has, and keeps the worst verdict.
func (e *Explanation) explainToken(ctx context.Context, client *cluster.Client, token string, now time.Time) {
	if !knowsTheProxies(e.agent) {
		e.Token = &TokenVerdict{Verdict: TokenUnknown, Checks: []Step{}, Fix: "run this as a user who may read the install and the Pods"}
		return
	}
	var verdicts []TokenVerdict
	for _, pod := range kindsOfPod(ctx, client, e.agent) {
		verdict := checkInPod(ctx, client, pod, token, now)
		verdict.Pod = pod.Name
		verdicts = append(verdicts, verdict)
	}
	order := []TokenOutcome{TokenRefused, TokenUnknown, TokenAccepted}
	e.Token = new(slices.MinFunc(verdicts, func(a, b TokenVerdict) int {
		return cmp.Compare(slices.Index(order, a.Verdict), slices.Index(order, b.Verdict))
	}))
}

// knowsTheProxies is false if their configuration would be a guess.
func knowsTheProxies(a *agents.Agent) bool {
	if a == nil || a.Fleet().Unread[cluster.SourceAgents] != nil {
		return false
	}
	return len(a.Pods) > 0 || a.Fleet().Unread[cluster.SourceRuntimes] == nil && !a.Fleet().ConfigIsUnknown
}

// maxAskedPods bounds the requests for the Pods that have one configuration.
const maxAskedPods = 50

// kindsOfPod returns one Pod for each set of tokens that the workload's proxies accept, with its proxy's status.
func kindsOfPod(ctx context.Context, client *cluster.Client, a *agents.Agent) []agents.Pod {
	if len(a.Pods) == 0 {
		return []agents.Pod{a.TypicalPod()}
	}
	var pods []agents.Pod
	for _, group := range lists.GroupBy(a.Pods, agents.Pod.Trust) {
		// A Pod that is not ready gets no callers while another is.
		if ready := lists.Filter(group, agents.Pod.IsReady); len(ready) > 0 {
			group = ready
		}
		pods = append(pods, group[:min(len(group), maxAskedPods)]...)
	}
	var probes []*cluster.Probe
	asked := map[*cluster.Probe]*agents.Pod{}
	for i, pod := range pods {
		probe := pod.HealthPage(proxyconfig.StatusPath)
		if probe != nil && pod.Status.PodIP != "" {
			probes = append(probes, probe)
			asked[probe] = &pods[i]
		}
	}
	if client.SendProbes(ctx, probes, 0) == nil {
		for probe, pod := range asked {
			pod.ProxyStatus, _ = agents.DecodeStatus(probe) // CheckToken says which checks are unknown without it.
		}
	}
	return lists.FirstOfEach(pods, agents.Pod.Trust)
}

// tokenFindings makes the exit code follow the verdict.
func (e *Explanation) tokenFindings(subject finding.Subject) finding.List {
	switch e.Token.Verdict {
	case TokenRefused:
		return finding.List{finding.New(codes.TokenRefused, subject, "its proxy would refuse the token as "+string(e.Token.Reason)).WithFix(e.Token.Fix)}
	case TokenUnknown:
		return finding.List{finding.New(codes.NotChecked, subject, "whether the token would be let in is not known").WithFix(e.Token.Fix)}
	default:
		return nil
	}
}

func checkInPod(ctx context.Context, client *cluster.Client, pod agents.Pod, token string, now time.Time) TokenVerdict {
	undecided := func(detail, fix string) TokenVerdict {
		return TokenVerdict{Verdict: TokenUnknown, Checks: []Step{{Name: "proxy", Verdict: Unknown, Detail: detail}}, Fix: fix}
	}
	switch {
	case pod.Access == nil:
		return undecided("no proxy is known to check tokens here, so the app alone decides", "give it a proxy; the steps above say why it has none")
	case pod.Exposure.Builtin == nil:
		return undecided("the proxy-sidecar profile checks tokens with upstream's code", "call it with the token, or use the builtin profile")
	default:
		return CheckToken(token, readProxy(ctx, client, pod), now)
	}
}

// readProxy asks the running proxy what it trusts or, failing that, the cluster if that is the issuer.
// What cannot be read is left out, and CheckToken then says which checks are unknown.
func readProxy(ctx context.Context, client *cluster.Client, pod agents.Pod) TokenProxy {
	proxy := TokenProxy{Config: pod.Exposure.Builtin, Status: pod.ProxyStatus}
	keysPage := pod.HealthPage(proxyconfig.KeysPath)
	var keys jose.JSONWebKeySet
	if pod.ProxyStatus != nil && client.SendProbes(ctx, []*cluster.Probe{keysPage}, 0) == nil && keysPage.Decode(&keys) == nil {
		proxy.Keys = &keys
		return proxy
	}
	if proxy.Config.Issuer.Cluster == nil {
		return proxy
	}
	var discovery struct{ Issuer string }
	if client.GetJSON(ctx, "/.well-known/openid-configuration", &discovery) == nil {
		proxy.Issuer = discovery.Issuer
	}
	if client.GetJSON(ctx, "/openid/v1/jwks", &keys) == nil {
		proxy.Keys = &keys
	}
	return proxy
}
