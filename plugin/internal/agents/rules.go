package agents

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// Access returns each distinct Access of its Pods or, while it has none, that of its next Pod. It is never nil.
func (a *Agent) Access() []*Access {
	distinct := []*Access{}
	pods := a.Pods
	if len(pods) == 0 {
		pods = []Pod{a.TypicalPod()}
	}
	for _, pod := range pods {
		isSame := func(known *Access) bool { return reflect.DeepEqual(known, pod.Access) }
		if pod.Access != nil && !slices.ContainsFunc(distinct, isSame) {
			distinct = append(distinct, pod.Access)
		}
	}
	return distinct
}

// nextAccess is that of a new Pod, or nil if it is not known.
func (a *Agent) nextAccess() *Access {
	if !a.ExpectsSidecars() || a.fleet.Unread[cluster.SourceRuntimes] != nil {
		return nil
	}
	return a.Next.Access
}

// currentRules are those that a new Pod would enforce. An AgentRuntime's are known without the server's configuration.
func (a *Agent) currentRules() (rules []auth.Rule, areKnown bool) {
	if rules := a.Rules(); rules != nil {
		return rules, true
	}
	next := a.nextAccess()
	if next == nil {
		return nil, false
	}
	return next.Allow, true
}

// surplusOf returns the audiences and open paths that a new Pod would not have, if that Pod is known.
func (a *Agent) surplusOf(access *Access) []string {
	next := a.nextAccess()
	if next == nil {
		return nil
	}
	var surplus []string
	for _, audience := range access.AudiencesBeyond(next) {
		surplus = append(surplus, "audience "+audience)
	}
	for _, pattern := range access.PathsBeyond(next) {
		surplus = append(surplus, "open path "+pattern)
	}
	return surplus
}

// compareRules finds the Pods that run other rules than the current ones, or have more audiences or open paths.
func (a *Agent) compareRules() {
	ownRules, areOwnKnown := a.currentRules()
	for i := range a.Pods {
		pod := &a.Pods[i]
		rules, areKnown := ownRules, areOwnKnown
		if pod.source != nil {
			rules, areKnown = pod.source.currentRules()
		}
		access := pod.Access
		if access == nil || !areKnown {
			continue
		}
		// Without a change, any surplus is another webhook's doing, and the next Pod gets it too.
		if len(pod.Changes) > 0 {
			pod.surplus = cmp.Or(pod.source, a).surplusOf(access)
		}
		pod.admitsMore = access.AdmitsMoreThan(rules) || len(pod.surplus) > 0
		pod.admitsLess = access.AdmitsLessThan(rules)
		if pod.HasOtherRules() && pod.State == UpToDate {
			pod.State = Outdated
		}
	}
}

// OtherRulesFindings reports the Pods that run other rules than the current ones. It leaves the fix to restartFix.
func (a *Agent) OtherRulesFindings(restartFix func(pods []string) finding.Remedy) finding.List {
	var pods []string
	var example *Pod
	for _, pod := range a.Pods {
		if pod.HasOtherRules() {
			pods = append(pods, pod.Name)
			example = cmp.Or(example, &pod)
		}
	}
	if example == nil {
		return nil
	}
	state := "started without the rules that apply now"
	switch {
	case example.admitsLess && example.admitsMore:
		state = "let in callers whom a new Pod would keep out, and keep out others"
	case example.admitsLess:
		state = "keep out callers whom a new Pod would let in"
	}
	detail := "allows " + strings.Join(example.Access.Callers(), "; ")
	if len(example.surplus) > 0 && !example.admitsLess {
		detail = "still has " + strings.Join(example.surplus, ", ")
	}
	f := finding.New(codes.RulesOutdated, a.Subject(),
		fmt.Sprintf("%d of its %d Pods %s; %s %.300s", len(pods), len(a.Pods), state, example.Name, detail))
	return finding.List{f.WithRemedy(restartFix(pods))}
}

// AuthRefusals are the reasons for which the engine refuses a Pod that would lack its AgentRuntime's auth.
var AuthRefusals = []codes.Code{codes.InvalidAuth, codes.AuthIgnored, codes.AuthMissing}

// ruleReasons says why its running Pods may let in callers who are to be kept out.
func (a *Agent) ruleReasons() Protection {
	var reasons Protection
	if slices.ContainsFunc(a.Pods, func(pod Pod) bool { return pod.admitsMore }) {
		reason := ReasonFor(codes.RulesOutdated)
		if a.restartAdmitsMore() {
			reason.Cause = "a Pod has other rules than a new one would get, and a new one would let in callers whom it keeps out"
			reason.Fix = "restore the auth of its AgentRuntime or of the values; if the change is meant, restart with --allow-less-protection"
		}
		reasons = append(reasons, reason)
	}
	isAboutAuth := func(reason notice.Notice) bool { return slices.Contains(AuthRefusals, reason.Code) }
	isRead := a.fleet.Unread[cluster.SourceRuntimes] == nil
	if len(a.Pods) > 0 && isRead && a.Outcome == inject.Refused && slices.ContainsFunc(a.Reasons, isAboutAuth) {
		reasons = append(reasons, ReasonFor(codes.AuthUnusable))
	}
	return reasons
}

// restartAdmitsMore reports whether a new Pod would let in a caller whom a running one keeps out.
func (a *Agent) restartAdmitsMore() bool {
	if slices.ContainsFunc(a.Pods, func(pod Pod) bool { return pod.admitsLess }) {
		return true
	}
	return a.ExpectsSidecars() && a.Next.LostSince(a.ownPods()...).admitsMore()
}

// findAuthGaps leaves a refusal to the engine.
func (a *Agent) findAuthGaps() finding.List {
	next := a.nextProtection()
	subject := a.Subject()
	var found finding.List
	lacksProxy := next.Grade() == None && !next.Has(codes.PodsRejected)
	for _, link := range a.Request.Workload.Chain {
		for _, runtime := range a.fleet.Runtimes[workloads.Key{Namespace: a.Request.Namespace, Link: link}] {
			if !runtime.HasAuth() {
				continue
			}
			what := "the auth of AgentRuntime " + runtime.Name
			isWatched := slices.Contains(a.Request.Runtimes(link), runtime)
			if lacksProxy {
				found.Add(unenforced(what, subject, next[0].Cause, proxyFix(next[0], runtime)+"; or remove spec.auth"))
			} else if !isWatched {
				found.Add(unenforced(what, subject, "the webhook does not read its API group", "set rossoctl.enabled to true"))
			}
		}
	}
	isRequired := a.RequiresAuth()
	if len(found) == 0 && isRequired && lacksProxy {
		found.Add(unenforced("the auth that its Pods require", subject, next[0].Cause, proxyFix(next[0], a.Runtime())))
	}
	if len(found) > 0 || a.Rules() == nil || isRequired {
		return found
	}
	return finding.List{finding.New(codes.AuthNotRequired, subject,
		"a Pod that is created while its AgentRuntime is missing, as during an install, starts without the rules").
		WithFix("annotate the Pod template " + names.RequireAuthAnnotation + `: "true"`)}
}

// proxyFix says how to get the proxy. The AgentRuntime may be nil.
func proxyFix(reason Reason, runtime *v1alpha1.AgentRuntime) string {
	if reason.Code == codes.NotAnAgent && runtime != nil {
		return LabelFix(runtime)
	}
	return reason.Fix
}

// LabelFix says how the target of that AgentRuntime gets its type label.
func LabelFix(runtime *v1alpha1.AgentRuntime) string {
	if workloads.NamesOfRuntime(runtime) == workloads.RossoctlNames {
		return "check that Rossoctl's operator runs, since only it may add the type label"
	}
	return "label the Pod template " + names.TypeLabel + ": " + cmp.Or(runtime.Spec.Type, names.Agent)
}

func unenforced(what string, subject finding.Subject, cause, fix string) finding.Finding {
	return finding.New(codes.AuthUnenforced, subject, "nothing enforces "+what+", because "+cause).WithFix(fix)
}

// SeverityIfIgnored grades an AgentRuntime that has no effect. Whoever wrote its auth believes that callers are kept out.
func SeverityIfIgnored(runtimes ...*v1alpha1.AgentRuntime) finding.Severity {
	if slices.ContainsFunc(runtimes, (*v1alpha1.AgentRuntime).HasAuth) {
		return finding.Error
	}
	return finding.Warning
}

// RossoctlDisabled warns about a Pod that asks for AuthBridge only under the rossoctl names, while those are off.
// The webhook cannot warn about it, because the API server never sends it that Pod.
func (f *Fleet) RossoctlDisabled(pod *corev1.Pod, owners owner.Workload, subject finding.Subject) finding.List {
	if f.ReadsRossoctlNames() || workloads.KagentiNames.IsAgentOrTool(pod.Labels) || optsOut(pod) {
		return nil
	}
	request := f.describeRossoctlRequest(pod, owners)
	if request == "" {
		return nil
	}
	return finding.List{finding.New(codes.RossoctlDisabled, subject,
		"this webhook does not inject it: "+request+", and rossoctl.enabled is false").
		WithFix("turn off the injector of Rossoctl's operator if it runs, then set rossoctl.enabled to true")}
}

func optsOut(pod *corev1.Pod) bool {
	return pod.Labels[workloads.KagentiNames.InjectLabel] == names.Disabled || pod.Labels[workloads.RossoctlNames.InjectLabel] == names.Disabled
}

// describeRossoctlRequest says how the Pod asks for AuthBridge under the rossoctl names, or returns "".
func (f *Fleet) describeRossoctlRequest(pod *corev1.Pod, owners owner.Workload) string {
	if workloads.RossoctlNames.IsAgentOrTool(pod.Labels) {
		return "it is labelled " + workloads.RossoctlNames.TypeLabel
	}
	for _, link := range owners.Chain {
		runtimes := f.Runtimes.Under(workloads.RossoctlNames, workloads.Key{Namespace: pod.Namespace, Link: link})
		if len(runtimes) > 0 {
			return fmt.Sprintf("its AgentRuntime %s is in API group %s",
				owner.Oldest(runtimes).Name, workloads.RossoctlNames.RuntimeGroup)
		}
	}
	return ""
}

// RossoctlDisabled is that of the fleet, for the agent's next Pod.
func (a *Agent) RossoctlDisabled() finding.List {
	return a.fleet.RossoctlDisabled(a.Unmodified, a.Request.Workload, a.Subject())
}
