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
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// explainToken checks the token against each kind of Pod that the workload has, and keeps the worst verdict.
func (e *Explanation) explainToken(ctx context.Context, client *cluster.Client, token string, now time.Time) {
	if e.agent == nil {
		e.Token = &TokenVerdict{Verdict: TokenUnknown, Checks: []Step{}, Fix: "run this as a user who may read the install"}
		return
	}
	pods := slices.Clone(e.agent.Pods)
	if len(pods) == 0 {
		pods = []agents.Pod{e.agent.TypicalPod()}
	}
	// A ready Pod stands for the others of its kind.
	isReady := func(pod agents.Pod) bool { return workloads.IsReady(pod.Pod) }
	pods = append(slices.DeleteFunc(slices.Clone(pods), func(pod agents.Pod) bool { return !isReady(pod) }), pods...)

	var verdicts []TokenVerdict
	for _, pod := range lists.FirstOfEach(pods, func(pod agents.Pod) string { return pod.Exposure.ProxyConfig }) {
		verdict := checkInPod(ctx, client, pod, token, now)
		verdict.Pod = pod.Name
		verdicts = append(verdicts, verdict)
	}
	order := []TokenOutcome{TokenRefused, TokenUnknown, TokenAccepted}
	e.Token = new(slices.MinFunc(verdicts, func(a, b TokenVerdict) int {
		return cmp.Compare(slices.Index(order, a.Verdict), slices.Index(order, b.Verdict))
	}))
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
	proxy := TokenProxy{Config: pod.Exposure.Builtin}
	statusPage := &cluster.Probe{Pod: pod.Pod, Port: proxy.Config.HealthPort, Path: proxyconfig.StatusPath}
	keysPage := &cluster.Probe{Pod: pod.Pod, Port: proxy.Config.HealthPort, Path: proxyconfig.KeysPath}
	var status proxyconfig.Status
	var keys jose.JSONWebKeySet
	if pod.Status.PodIP != "" && client.SendProbes(ctx, []*cluster.Probe{statusPage, keysPage}, 0) == nil {
		if statusPage.Decode(&status) == nil {
			proxy.Status = &status
		}
		if keysPage.Decode(&keys) == nil {
			proxy.Keys = &keys
			return proxy
		}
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
