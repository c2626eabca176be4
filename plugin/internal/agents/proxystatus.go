package agents

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

// HealthPage returns the request for a page of its built-in proxy's health port, or nil without such a proxy.
func (p Pod) HealthPage(path string) *cluster.Probe {
	if p.Exposure.Builtin == nil {
		return nil
	}
	return &cluster.Probe{Pod: p.Pod, Port: p.Exposure.Builtin.HealthPort, Path: path}
}

// maxStatusItems bounds what each list in a status can cost, since whoever owns the Pod can make it say anything.
const maxStatusItems = 256

// DecodeStatus returns nil with any error.
func DecodeStatus(probe *cluster.Probe) (*proxyconfig.Status, error) {
	var status proxyconfig.Status
	if err := probe.Decode(&status); err != nil {
		return nil, err
	}
	failing := ptr.Deref(status.Outbound, proxyconfig.OutboundStatus{}).Failing
	if max(len(status.Audiences), len(status.Ports), len(failing), len(status.Tokens.Refused)) > maxStatusItems {
		return nil, fmt.Errorf("one of its lists has over %d items", maxStatusItems)
	}
	return &status, nil
}

// readStatuses reports each fault once, with the first Pod that has it.
func (a *Agent) readStatuses() {
	var found finding.List
	for _, pod := range a.Pods {
		switch {
		case pod.ProxyStatus != nil:
			found.Add(slices.Concat(a.keyFaults(pod), a.tokenFaults(pod), a.appFaults(pod), a.outboundFaults(pod))...)
		case pod.statusErr != nil:
			found.Add(a.unknown(fmt.Sprintf("the status of the proxy of Pod %s could not be read: %v", pod.Name, pod.statusErr)).
				WithRemedy(checkReachability))
		case pod.Exposure.Profile == names.ProxySidecarProfile:
			found.Add(a.unknown("the proxy of the proxy-sidecar profile has no status").
				WithFix("call it with a valid token, or use the builtin profile"))
		case pod.Exposure.Proxy != nil && pod.IsReady():
			found.Add(a.unknown("some of its Pods were not asked").WithFix("probe it alone, with helm kagenti status --probe -l"))
		}
	}
	type fault struct {
		code codes.Code
		fix  string
	}
	a.Probed.Add(lists.FirstOfEach(found.Sorted(), func(f finding.Finding) fault { return fault{code: f.Code, fix: f.Remedy().Advice} })...)
}

// proxyFault quotes a proxy's status. That is text from a Pod, so it is cut.
func (a *Agent) proxyFault(code codes.Code, pod Pod, state, quoted string) finding.Finding {
	return finding.New(code, a.Subject(), fmt.Sprintf("the proxy of Pod %s %s: %.600s", pod.Name, state, quoted))
}

func (a *Agent) keyFaults(pod Pod) finding.List {
	status := pod.ProxyStatus
	isJoining := a.hasReadyPod() && HasUnreadyProxy(pod.Pod) && !HasStalledProxy(pod.Pod, a.fleet.Now)
	switch {
	case status.Keys == 0 && status.LastError == "":
		return finding.List{a.unknown("the proxy of Pod " + pod.Name + " is still fetching its keys").WithFix("run this again")}
	case status.Keys == 0 && (isStarting(pod.Pod) || isJoining):
		// A new Pod's network may fail its first attempts.
		state := fmt.Sprintf("the proxy of Pod %s is still fetching its keys, and has failed so far: %.600s", pod.Name, status.LastError)
		return finding.List{a.unknown(state).WithFix("remove that cause, or run this again in a minute, since the Pod is new")}
	case status.Keys == 0:
		return finding.List{a.proxyFault(codes.NoSigningKeys, pod, "has no signing keys, so every caller gets 503", status.LastError).
			WithFix("remove that cause; after a change of values, run helm kagenti restart")}
	case status.LastError != "":
		state := "has not been able to refresh its signing keys for " + duration.HumanDuration(time.Duration(status.KeysAgeSeconds)*time.Second)
		return finding.List{a.proxyFault(codes.KeysStale, pod, state, status.LastError).WithFix("remove that cause before the keys run out")}
	default:
		return nil
	}
}

// lockingReasons are those for which a proxy with a wrong setting refuses every rightful caller.
var lockingReasons = []token.Reason{token.WrongIssuer, token.BadSignature, token.WrongType, token.NoExpiry, token.NotYetValid, token.WrongAudience}

// tokenFaults is silent once a proxy with the same trust has let a token in. Strangers explain any refusal then.
func (a *Agent) tokenFaults(pod Pod) finding.List {
	var valid, forbidden uint64
	for _, other := range a.Pods {
		if other.ProxyStatus != nil && other.Trust() == pod.Trust() {
			valid += other.ProxyStatus.Tokens.Valid
			forbidden += other.ProxyStatus.Tokens.Forbidden
		}
	}
	status := pod.ProxyStatus
	if status.Keys == 0 || valid > forbidden || pod.Access.admitsNobody() {
		return nil
	}
	var refusals []string
	for _, reason := range lockingReasons {
		if count := status.Tokens.Refused[string(reason)]; count > 0 {
			refusals = append(refusals, fmt.Sprintf("%d as %s", count, reason))
		}
	}
	checkToken := finding.Command("helm", "kagenti", "explain", "pod/"+pod.Name, "-n", pod.Namespace, "--token-file", "FILE")
	takesKeysOnTrust := pod.Access.issuer == namespaceIssuer || pod.Access.keysURL != "" && !pod.Access.TrustsCluster
	switch {
	case valid > 0:
		return finding.List{a.unknown("its rules have refused every valid token so far").
			WithRemedy(finding.Remedy{Advice: "compare them with the token of a rightful caller", Command: checkToken})}
	case status.Tokens.OtherIssuer != "" && takesKeysOnTrust:
		cause := fmt.Sprintf("it expects the issuer %s, and the tokens that its keys have signed name %s", status.Issuer, status.Tokens.OtherIssuer)
		return finding.List{a.proxyFault(codes.TokensRefused, pod, "has accepted no token", cause).
			WithFix("if that is your issuer, put it into defaults.auth.issuer or ConfigMap " + names.PlatformConfigMap + ", and run helm kagenti restart")}
	case len(refusals) > 0:
		cause := fmt.Sprintf("it has refused %s, and expects the issuer %s and the audience %s",
			strings.Join(refusals, ", "), status.Issuer, strings.Join(status.Audiences, " or "))
		return finding.List{a.proxyFault(codes.TokensRefused, pod, "has accepted no token", cause).
			WithRemedy(finding.Remedy{Advice: "compare those with the token of a rightful caller", Command: checkToken})}
	case takesKeysOnTrust:
		// Only discovery confirms an issuer's name.
		return finding.List{a.unknown("its keys are not found by discovery, and no token has shown yet that they are its issuer's").
			WithFix("call it once with a valid token, and run this again")}
	default:
		return nil
	}
}

// appWait gives the app of a new Pod time to listen.
const appWait = 2 * time.Minute

// appFaults passes over a Pod that is not ready while it is new or another is ready, since it gets no callers.
func (a *Agent) appFaults(pod Pod) finding.List {
	var silent []string
	for _, port := range pod.ProxyStatus.Ports {
		if !port.Answers {
			silent = append(silent, fmt.Sprint(port.Port))
		}
	}
	mayWait := isStarting(pod.Pod) || a.hasReadyPod() || a.fleet.Now.Sub(pod.CreationTimestamp.Time) < appWait
	if len(silent) == 0 || mayWait && !pod.IsReady() {
		return nil
	}
	f := finding.New(codes.AppNotAnswering, a.Subject(),
		fmt.Sprintf("the app of Pod %s accepts no connection on port %s, so its callers get 502", pod.Name, lists.Summarize(silent)))
	if len(silent) < len(pod.ProxyStatus.Ports) {
		f.Severity = finding.Warning
	}
	return finding.List{f.WithRemedy(finding.Remedy{
		Advice:  "make the app listen there, or declare the port on which it listens. For its log",
		Command: finding.Kubectl(pod.Namespace, "logs", pod.Name),
	})}
}

func (a *Agent) outboundFaults(pod Pod) finding.List {
	outbound := ptr.Deref(pod.ProxyStatus.Outbound, proxyconfig.OutboundStatus{})
	var found finding.List
	if outbound.RoutesError != "" && len(a.Evident.Only(codes.InvalidRoutes)) == 0 {
		found.Add(a.proxyFault(codes.InvalidRoutes, pod, "cannot use ConfigMap "+names.RoutesVolume, outbound.RoutesError).WithFix(routesFileFix))
	}
	for _, failing := range outbound.Failing {
		route := fmt.Sprintf("%.100s", failing.Route)
		found.Add(a.proxyFault(codes.ExchangeFailing, pod, "gets no token for its route to "+route, failing.Error).
			WithFix("remove that cause, and have it call " + route + " again"))
		for i := range a.Calls {
			if a.Calls[i].Destination.String() == failing.Route {
				a.Calls[i].Fault = codes.ExchangeFailing
			}
		}
	}
	return found
}
