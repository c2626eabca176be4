// Package agents gives the one answer for a workload, from a cluster or from files: its next Pod,
// how its Pods differ from that, how well it is protected, and what fails.
package agents

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/parallel"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// Fleet is the agents and tools of a snapshot.
type Fleet struct {
	*cluster.Snapshot
	// Version is the plugin's. Its engine predicts the output only of a server of the same version.
	Version string
	// Injector is nil if the server's configuration could not be read. The fleet then has no agents.
	Injector *inject.Injector
	// WithExamples returns the agents, and an example for each agent namespace that has none.
	WithExamples func() []*Agent

	audienceTargets func() map[string][]workloads.Key
}

// New examines no workload until it is asked for one.
func New(s *cluster.Snapshot, pluginVersion string) *Fleet {
	f := &Fleet{Snapshot: s, Version: pluginVersion}
	switch {
	case s.ConfigIsUnknown:
		f.Injector = standInInjector(s)
	case s.Config != nil:
		f.Injector = inject.New(s.Config, s.Gates)
	}
	f.WithExamples = sync.OnceValue(f.find)
	f.audienceTargets = sync.OnceValue(f.findAudienceTargets)
	return f
}

// All returns an Agent for each workload that is labelled as an agent or a tool, requires auth, or has such Pods.
func (f *Fleet) All() []*Agent {
	return slices.DeleteFunc(slices.Clone(f.WithExamples()), func(a *Agent) bool { return a.IsExample })
}

// Select returns the agents with those labels, sorted. It fails unless the list is known to be whole.
func (f *Fleet) Select(selector labels.Selector) ([]*Agent, error) {
	if !f.MayBeInstalled() {
		return nil, errors.New("kagenti-webhook is not installed in this cluster; helm kagenti doctor says what that leaves unprotected")
	}
	if err := f.Unread[cluster.SourceAgents]; err != nil {
		return nil, fmt.Errorf("cannot list the agents: %w", err)
	}
	var selected []*Agent
	for _, a := range f.All() {
		if a.Err != nil {
			return nil, fmt.Errorf("cannot read an agent of namespace %s: %w", a.Unmodified.Namespace, a.Err)
		}
		if a.hasLabels(selector) {
			selected = append(selected, a)
		}
	}
	slices.SortFunc(selected, func(a, b *Agent) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return selected, nil
}

func (f *Fleet) find() []*Agent {
	if f.Injector == nil {
		return nil
	}
	var keys []workloads.Key
	templates := map[workloads.Key]*workloads.Workload{}
	for _, workload := range f.Workloads {
		keys = append(keys, workload.Top())
		templates[workload.Top()] = cmp.Or(templates[workload.Top()], workload)
	}
	pods := map[workloads.Key][]*corev1.Pod{}
	for _, pod := range f.Pods {
		key := f.Owners.Top(pod)
		keys = append(keys, key)
		pods[key] = append(pods[key], pod)
	}
	keys = lists.FirstOfEach(keys, func(key workloads.Key) workloads.Key { return key })

	// The engine takes most of the time in a large cluster, and one agent does not depend on another.
	found := parallel.Map(keys, func(key workloads.Key) *Agent { return f.examine(templates[key], pods[key]) })

	empty := sets.New(f.AgentNamespaces()...)
	for _, key := range keys {
		empty.Delete(key.Namespace)
	}
	for _, namespace := range sets.List(empty) {
		found = append(found, f.Example(namespace))
	}
	return found
}

// Of returns the Agent of one workload with some of its Pods. The workload may be a Pod itself.
func (f *Fleet) Of(workload *workloads.Workload, pods ...*corev1.Pod) *Agent {
	if workload.IsPod() && len(pods) > 0 {
		return f.examine(f.templateOf(pods[0]), pods)
	}
	return f.examine(workload, pods)
}

// templateOf returns nil if the Pod comes from no template that the snapshot has.
func (f *Fleet) templateOf(pod *corev1.Pod) *workloads.Workload {
	top := f.Owners.Top(pod)
	index := slices.IndexFunc(f.Workloads, func(workload *workloads.Workload) bool { return workload.Top() == top })
	if index < 0 || f.Owners.IsMadeByPod(pod) {
		return nil
	}
	return f.Workloads[index]
}

// Example returns the Agent of a made-up Pod, which stands for the agents that a namespace will have.
func (f *Fleet) Example(namespace string) *Agent {
	a := f.predictFrom(f.ExamplePod(namespace))
	a.IsExample = true
	a.judge()
	return a
}

// MatchInjector reports whether the install's webhook selects the Pod.
// In a cluster without that webhook, it assumes one that leaves out only the kube- namespaces.
func (f *Fleet) MatchInjector(pod *corev1.Pod) webhooks.Match {
	w := f.InstalledWebhookFor(pod)
	switch {
	case !f.Live && (w == nil || w.Name != cluster.InjectorNameFor(pod.Labels)):
		return webhooks.Match{Answer: webhooks.No}
	case w != nil:
		return f.Selects(w, pod)
	case strings.HasPrefix(pod.Namespace, "kube-"):
		return webhooks.Match{Answer: webhooks.No, Field: "namespaceSelector"}
	default:
		return webhooks.Match{Answer: webhooks.Yes}
	}
}

// hasNoInjector is true when the chart is installed and its webhook is known not to be registered.
func (f *Fleet) hasNoInjector() bool {
	return f.Install != nil && f.Unread[cluster.SourceConfigurations] == nil && f.Install.Webhook == nil
}

// Skipped returns the finding that reports an unread source.
func (f *Fleet) Skipped(source cluster.Source) finding.Finding {
	return finding.Unread(source, f.Unread[source])
}

// SkippedAmong returns a finding for each of the sources that is unread.
func (f *Fleet) SkippedAmong(sources ...cluster.Source) finding.List {
	var found finding.List
	for _, source := range sources {
		if f.Unread[source] != nil {
			found.Add(f.Skipped(source))
		}
	}
	return found
}
