package webhooks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var timeoutCheck = checks.Check{
	Name:          "timeouts",
	Title:         "Timeouts",
	Needs:         []cluster.Source{cluster.SourceConfigurations},
	WhyNoEvidence: noWebhooks,
	Run:           checks.ByCause(checkTimeouts),
}

// defaultTimeoutSeconds is the API's default. A write gets 34 s for all of its webhooks together.
const defaultTimeoutSeconds = 10

// checkTimeouts finds the webhooks that may take more than their share of a request's time.
func checkTimeouts(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Webhooks {
		if *w.TimeoutSeconds <= defaultTimeoutSeconds || checks.IsNeverCalled(w) {
			continue
		}
		found.Add(checks.Fault{
			Code:     codes.LongTimeout,
			Severity: checks.WarningIf(hasBroadRules(w)),
			Webhook:  w,
			Cause: fmt.Sprintf(
				"when it hangs, each request waits %d s of the 34 s that the API server allows for all webhooks",
				*w.TimeoutSeconds),
			Fix: checks.PatchFix(in, timeoutChange(in, "set timeoutSeconds to 10 or less")),
		})
	}
	return found
}

func timeoutChange(in *checks.Input, advice string) checks.FieldChange {
	return checks.FieldChange{
		Advice: advice,
		Field:  "timeoutSeconds",
		Value:  func(w *cluster.Webhook) any { return advisedTimeout(in, w) },
	}
}

// advisedTimeout is the one value that every fix gives the webhook's timeoutSeconds.
func advisedTimeout(in *checks.Input, w *cluster.Webhook) int32 {
	timeout := min(*w.TimeoutSeconds, defaultTimeoutSeconds)
	for _, slow := range slowChains(in) {
		if slices.Contains(slow, w) {
			timeout = min(timeout, slow.shareOf(w))
		}
	}
	if onNodeStatus := checks.Once(in, "nodeStatusChain", findNodeStatusChain); slices.Contains(onNodeStatus, w) {
		timeout = min(timeout, max((heartbeatSeconds-1)/onNodeStatus.steps(), 1))
	}
	return timeout
}

func findNodeStatusChain(in *checks.Input) Chain {
	return Chain(in.Webhooks).Matching(nodeStatusWrite(in).Request)
}

var chainCheck = checks.Check{
	Name:          "timeout-chain",
	Title:         "Total timeout of a Pod's webhooks",
	Needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
	WhyNoEvidence: noPodWebhooks,
	Run:           checkChains,
}

const (
	// RequestSeconds is how long the API server gives one write, for all of its webhooks together.
	RequestSeconds = 34
	// chainSeconds is the part of that which a fix shares among the webhooks.
	chainSeconds = 30
)

// Chain is the webhooks that are called for one Pod, in call order.
type Chain []*cluster.Webhook

// Seconds is the longest that the chain can take. Validating webhooks run in parallel, so only the slowest counts.
func (c Chain) Seconds() int32 {
	var mutating, validating int32
	for _, w := range c {
		if w.Mutating() {
			mutating += *w.TimeoutSeconds
		} else {
			validating = max(validating, *w.TimeoutSeconds)
		}
	}
	return mutating + validating
}

// steps is the number of timeouts that add up.
func (c Chain) steps() int32 {
	var mutating, validating int32
	for _, w := range c {
		if w.Mutating() {
			mutating++
		} else {
			validating = 1
		}
	}
	return mutating + validating
}

func (c Chain) failingOpen() Chain {
	return slices.DeleteFunc(slices.Clone(c), (*cluster.Webhook).FailsClosed)
}

// IDs names the webhooks in a message.
func (c Chain) IDs() []string {
	var ids []string
	for _, w := range c {
		ids = append(ids, w.ID())
	}
	return ids
}

// Subjects names the webhooks as affected objects.
func (c Chain) Subjects() []finding.Subject {
	var subjects []finding.Subject
	for _, w := range c {
		subjects = append(subjects, w.Subject)
	}
	return subjects
}

// PodWebhooks returns those that may be called for a new Pod.
func PodWebhooks(in *checks.Input) Chain {
	return slices.DeleteFunc(slices.Clone(in.Webhooks), func(w *cluster.Webhook) bool {
		return !w.CoversPods() || checks.IsNeverCalled(w)
	})
}

func noPodWebhooks(in *checks.Input) string {
	return checks.UnlessFound(len(PodWebhooks(in)) > 0, "no webhook is called for Pods")
}

// checkChains finds the webhooks whose timeouts add up to more than a request may take. It is a warning when those
// that fail open do so alone, since their owners count on Pods starting while they hang.
func checkChains(in *checks.Input) finding.List {
	chains := slowChains(in)
	if len(chains) == 0 {
		return nil
	}
	worst := slices.MaxFunc(chains, func(a, b Chain) int {
		return cmp.Or(cmp.Compare(a.failingOpen().Seconds(), b.failingOpen().Seconds()), cmp.Compare(a.Seconds(), b.Seconds()))
	})
	slow := worst.tooSlow(in)
	slowest := slices.MaxFunc(slow, func(a, b *cluster.Webhook) int {
		return cmp.Or(cmp.Compare(failedCalls(in, a), failedCalls(in, b)), cmp.Compare(*a.TimeoutSeconds, *b.TimeoutSeconds))
	})
	involved := InSlowChains(in)

	f := finding.New(codes.SlowChain, slowest.Subject,
		fmt.Sprintf("one Pod can wait %d s for its webhooks, and the API server fails the request after %d s, "+
			"whatever their failurePolicy; the slow ones are %s", worst.Seconds(), RequestSeconds, lists.Summarize(slow.IDs()))).
		WithSeverity(checks.WarningIf(worst.failingOpen().Seconds() >= RequestSeconds))
	return finding.List{f.WithRemedy(ShortenChainsFix(in)(involved)).WithAffected(involved.tooSlow(in).Subjects())}
}

// tooSlow returns the webhooks whose timeouts a fix lowers. If none can be lowered, it returns them all.
func (c Chain) tooSlow(in *checks.Input) Chain {
	lowered := lists.Filter(c, func(w *cluster.Webhook) bool { return advisedTimeout(in, w) < *w.TimeoutSeconds })
	if len(lowered) == 0 {
		return c
	}
	return lowered
}

// ShortenChainsFix lowers the timeouts until they fit into one request.
func ShortenChainsFix(in *checks.Input) checks.FixFunc {
	change := timeoutChange(in, fmt.Sprintf("lower their timeoutSeconds, so that all of a Pod's webhooks come to %d s in total",
		chainSeconds))
	return func(affected []*cluster.Webhook) finding.Remedy {
		return checks.PatchFix(in, change)(Chain(affected).tooSlow(in))
	}
}

// shareOf returns the longest timeout with which a webhook fits into the chain.
// Ours keep theirs if that leaves time for the others, because a call to ours that is cut short rejects an agent's Pod.
func (c Chain) shareOf(w *cluster.Webhook) int32 {
	var others Chain
	left := int32(chainSeconds)
	for _, each := range c {
		if IsOurs(each.Name) {
			left -= min(*each.TimeoutSeconds, defaultTimeoutSeconds)
		} else {
			others = append(others, each)
		}
	}

	switch {
	case left < others.steps():
		return max(chainSeconds/c.steps(), 1)
	case IsOurs(w.Name):
		return defaultTimeoutSeconds
	default:
		return left / others.steps()
	}
}

// InSlowChains returns each webhook that is part of a chain which may take too long.
func InSlowChains(in *checks.Input) Chain {
	involved := sets.New(slices.Concat(slowChains(in)...)...)
	return slices.DeleteFunc(PodWebhooks(in), func(w *cluster.Webhook) bool { return !involved.Has(w) })
}

func slowChains(in *checks.Input) []Chain {
	return checks.Once(in, "slowChains", findSlowChains)
}

// findSlowChains tries a plain Pod, and one that opts in to each webhook, in each kind of namespace.
func findSlowChains(in *checks.Input) []Chain {
	all := PodWebhooks(in)
	if all.Seconds() < RequestSeconds {
		return nil
	}

	var slow []Chain
	for _, namespaceLabels := range distinctNamespaces(in, all) {
		candidates := all.selecting(namespaceLabels)
		if candidates.Seconds() < RequestSeconds {
			continue
		}
		for _, podLabels := range distinctPodLabels(candidates) {
			pod := plainPod(cmp.Or(namespaceLabels[corev1.LabelMetadataName], metav1.NamespaceDefault))
			pod.Labels = podLabels
			called := candidates.Matching(webhooks.CreatePod(pod, webhooks.Labels{Set: namespaceLabels}))
			if called.Seconds() >= RequestSeconds {
				slow = append(slow, called)
			}
		}
	}
	return slow
}

func (c Chain) selecting(namespaceLabels labels.Set) Chain {
	return slices.DeleteFunc(slices.Clone(c), func(w *cluster.Webhook) bool {
		answer, _ := w.Namespaces.Match(webhooks.Labels{Set: namespaceLabels})
		return answer == webhooks.No
	})
}

// Matching keeps the webhooks that may be called for the request.
func (c Chain) Matching(request webhooks.Request) Chain {
	return slices.DeleteFunc(slices.Clone(c), func(w *cluster.Webhook) bool {
		return w.Match(request).Answer == webhooks.No
	})
}

// distinctNamespaces returns one namespace for each set of webhooks that selects some namespace.
// Manifests may be applied to any cluster, so for them it takes one that each webhook selects.
func distinctNamespaces(in *checks.Input, all Chain) []labels.Set {
	var candidates []labels.Set
	for _, name := range slices.Sorted(maps.Keys(in.Namespaces)) {
		candidates = append(candidates, in.Namespaces[name])
	}
	if !in.Live {
		for _, w := range all {
			candidates = append(candidates, namespacesMatching(in, w.Namespaces)...)
		}
	}
	return lists.FirstOfEach(candidates, func(namespaceLabels labels.Set) string {
		return strings.Join(all.selecting(namespaceLabels).IDs(), " ")
	})
}

func distinctPodLabels(all Chain) []labels.Set {
	candidates := []labels.Set{{}}
	for _, w := range all {
		example, _ := w.Objects.Example(nil) // A webhook that can be called has one.
		candidates = append(candidates, example)
	}
	return lists.FirstOfEach(candidates, labels.Set.String)
}
