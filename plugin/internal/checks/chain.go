package checks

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

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var chainCheck = Check{
	Name:          "timeout-chain",
	Title:         "Total timeout of a Pod's webhooks",
	needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
	whyNoEvidence: noPodWebhooks,
	run:           checkChains,
}

const (
	// requestSeconds is how long the API server gives one write, for all of its webhooks together.
	requestSeconds = 34
	// chainSeconds is the part of that which a fix shares among the webhooks.
	chainSeconds = 30
)

// chain is the webhooks that are called for one Pod, in call order.
type chain []*cluster.Webhook

// seconds is the longest that the chain can take. Validating webhooks run in parallel, so only the slowest counts.
func (c chain) seconds() int32 {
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
func (c chain) steps() int32 {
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

func (c chain) failingOpen() chain {
	return slices.DeleteFunc(slices.Clone(c), (*cluster.Webhook).FailsClosed)
}

func (c chain) ids() []string {
	var ids []string
	for _, w := range c {
		ids = append(ids, w.ID())
	}
	return ids
}

func (c chain) subjects() []finding.Subject {
	var subjects []finding.Subject
	for _, w := range c {
		subjects = append(subjects, w.Subject)
	}
	return subjects
}

func (in *input) podWebhooks() chain {
	return slices.DeleteFunc(slices.Clone(in.Webhooks), func(w *cluster.Webhook) bool {
		return !w.CoversPods() || isNeverCalled(w)
	})
}

func noPodWebhooks(in *input) string {
	return unlessFound(len(in.podWebhooks()) > 0, "no webhook is called for Pods")
}

// checkChains finds the webhooks whose timeouts add up to more than a request may take. It is a warning when those
// that fail open do so alone, since their owners count on Pods starting while they hang.
func checkChains(in *input) finding.List {
	chains := in.slowChains()
	if len(chains) == 0 {
		return nil
	}
	worst := slices.MaxFunc(chains, func(a, b chain) int {
		return cmp.Or(cmp.Compare(a.failingOpen().seconds(), b.failingOpen().seconds()), cmp.Compare(a.seconds(), b.seconds()))
	})
	involved := in.webhooksOfSlowChains()

	f := finding.Finding{
		Code:     codes.SlowChain,
		Severity: warningIf(worst.failingOpen().seconds() >= requestSeconds),
		Subject:  worst[0].Subject,
		Message: fmt.Sprintf("one Pod can wait %d s for %s, and the API server fails the request after %d s, "+
			"whatever their failurePolicy", worst.seconds(), lists.Summarize(worst.ids()), requestSeconds),
	}
	return finding.List{f.WithRemedy(shortenChainsFix(in)(involved)).WithAffected(involved.subjects())}
}

func shortenChainsFix(in *input) fixFunc {
	return patchFix(in, fieldChange{
		advice: fmt.Sprintf("lower their timeoutSeconds to %d s in total", chainSeconds),
		field:  "timeoutSeconds",
		value:  in.advisedTimeout,
	})
}

// advisedTimeout is the one value that every fix gives the webhook's timeoutSeconds.
func (in *input) advisedTimeout(w *cluster.Webhook) any {
	timeout := min(*w.TimeoutSeconds, defaultTimeoutSeconds)
	for _, slow := range in.slowChains() {
		if slices.Contains(slow, w) {
			timeout = min(timeout, max(chainSeconds/slow.steps(), 1))
		}
	}
	return timeout
}

func (in *input) webhooksOfSlowChains() chain {
	involved := sets.New(slices.Concat(in.slowChains()...)...)
	return slices.DeleteFunc(in.podWebhooks(), func(w *cluster.Webhook) bool { return !involved.Has(w) })
}

// findSlowChains tries a plain Pod, and one that opts in to each webhook, in each kind of namespace.
func findSlowChains(in *input) []chain {
	all := in.podWebhooks()
	if all.seconds() < requestSeconds {
		return nil
	}

	var slow []chain
	for _, namespaceLabels := range distinctNamespaces(in, all) {
		candidates := all.selecting(namespaceLabels)
		if candidates.seconds() < requestSeconds {
			continue
		}
		for _, podLabels := range distinctPodLabels(candidates) {
			pod := plainPod(cmp.Or(namespaceLabels[corev1.LabelMetadataName], metav1.NamespaceDefault))
			pod.Labels = podLabels
			called := candidates.matching(webhooks.CreatePod(pod, webhooks.Labels{Set: namespaceLabels}))
			if called.seconds() >= requestSeconds {
				slow = append(slow, called)
			}
		}
	}
	return slow
}

func (c chain) selecting(namespaceLabels labels.Set) chain {
	return slices.DeleteFunc(slices.Clone(c), func(w *cluster.Webhook) bool {
		answer, _ := w.Namespaces.Match(webhooks.Labels{Set: namespaceLabels})
		return answer == webhooks.No
	})
}

func (c chain) matching(request webhooks.Request) chain {
	return slices.DeleteFunc(slices.Clone(c), func(w *cluster.Webhook) bool {
		return w.Match(request).Answer == webhooks.No
	})
}

// distinctNamespaces returns one namespace for each set of webhooks that selects some namespace.
// Manifests may be applied to any cluster, so for them it takes one that each webhook selects.
func distinctNamespaces(in *input, all chain) []labels.Set {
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
		return strings.Join(all.selecting(namespaceLabels).ids(), " ")
	})
}

func distinctPodLabels(all chain) []labels.Set {
	candidates := []labels.Set{{}}
	for _, w := range all {
		example, _ := w.Objects.Example(nil) // A webhook that can be called has one.
		candidates = append(candidates, example)
	}
	return lists.FirstOfEach(candidates, labels.Set.String)
}

func (in *input) slowChains() []chain {
	return once(in, "slowChains", findSlowChains)
}
