package settings

import (
	"fmt"
	"strings"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/addon"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/config"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/keys"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/podpatch"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/problem"
)

// Resolver holds the layers that are the same for every Pod. It is safe for concurrent use.
type Resolver struct {
	builtIn  *config.Config
	config   *config.Config
	gates    config.Gates
	sidecars []config.SidecarDefaults
	// configured is each setting after config.yaml, by Setting.index.
	configured []value
	knownKeys  keys.Known
}

// NewResolver takes the built-in defaults, config.yaml, the feature gates, and the sidecars of one profile.
func NewResolver(builtIn, configured *config.Config, gates config.Gates, sidecars []config.SidecarDefaults) *Resolver {
	resolver := &Resolver{builtIn: builtIn, config: configured, gates: gates, sidecars: sidecars}

	annotations := resourceAnnotations(sidecars)
	for _, setting := range all {
		resolver.configured = append(resolver.configured, setting.resolveConfig(builtIn, configured))
		if annotation := setting.describe().annotation; annotation != "" {
			annotations = append(annotations, annotation)
		}
	}
	resolver.knownKeys = keys.NewKnown(annotations)
	return resolver
}

// Pod holds the layers that differ from Pod to Pod.
type Pod struct {
	// Metadata includes the annotations of Addons.
	Metadata *podpatch.Metadata
	Addons   addon.Selected
	Workload owner.Workload
	Runtimes owner.RuntimeIndex
}

// Resolved is the settings of one Pod. Read one with Setting.In.
type Resolved struct {
	// Config is for the values that no Pod can change.
	Config *config.Config
	// Runtime is the name of the AgentRuntime that applies, or empty.
	Runtime string

	resolver  *Resolver
	workload  string
	values    []value
	overrides resourceOverrides
}

// WantsSidecars reports whether any job of AuthBridge is on for the Pod. It needs no owner or AgentRuntime.
func (r *Resolver) WantsSidecars(metadata *podpatch.Metadata) bool {
	l := layers{resolver: r, metadata: metadata}
	return l.wantsSidecars()
}

// Resolve applies every layer. What it finds wrong with the Pod's layers goes to notices.
func (r *Resolver) Resolve(pod Pod, notices *notice.List) *Resolved {
	l := &layers{resolver: r, metadata: pod.Metadata, addons: pod.Addons, notices: notices}
	resolved := &Resolved{
		Config:   r.config,
		resolver: r,
		workload: pod.Workload.Top().Name,
		values:   make([]value, len(all)),
	}

	wantsSidecars := l.wantsSidecars()
	if wantsSidecars {
		l.useRuntime(owner.FindRuntime(pod.Workload, pod.Runtimes, notices))
		resolved.Runtime = l.runtimeName
	}
	for i, setting := range all {
		if wantsSidecars || setting.describe().withoutSidecars {
			resolved.values[i] = setting.resolve(l)
		}
	}
	if wantsSidecars {
		resolved.readResourceAnnotations(l)
	}
	return resolved
}

// WantsSidecars is false for a Pod that gets only add-ons or the mirror.
func (r *Resolved) WantsSidecars() bool {
	return Proxy.In(r) || SPIRE.In(r) || Registration.In(r)
}

// WarnAboutTypos finds labels and annotations that look like settings and would do nothing.
func (r *Resolved) WarnAboutTypos(metadata *podpatch.Metadata, notices *notice.List) {
	r.resolver.knownKeys.WarnAboutTypos(metadata.Labels, metadata.Annotations, notices)
}

// CacheKey is equal for two Pods of one Resolver when all their settings are, except those that are per workload.
func (r *Resolved) CacheKey() string {
	var key strings.Builder
	key.Grow(128)
	for i, setting := range all {
		if !setting.describe().perWorkload {
			key.WriteString(r.values[i].text)
			key.WriteByte(0)
		}
	}
	key.WriteString(r.overrides.cacheKey)
	return key.String()
}

// Entries lists the settings for explain, apart from those in SidecarEntries and AppEnv.
func (r *Resolved) Entries() []Entry {
	var entries []Entry
	for i, setting := range all {
		described := setting.describe()
		resolved := r.values[i]
		hidden := described.explained != nil && !described.explained(r)
		if !hidden && !described.appVariable && resolved.text != "" {
			entries = append(entries, Entry{Name: described.name, Value: resolved.text, Source: resolved.source})
		}
	}
	return entries
}

// layers is everything that a Setting can read.
type layers struct {
	resolver    *Resolver
	runtimeName string
	runtimeSpec *v1alpha1.AgentRuntimeSpec
	metadata    *podpatch.Metadata
	addons      addon.Selected
	notices     *notice.List
}

// useRuntime checks the AgentRuntime again, because a CRD that someone else owns may check less than ours.
func (l *layers) useRuntime(runtime *v1alpha1.AgentRuntime) {
	if runtime == nil {
		return
	}
	l.runtimeName = runtime.Name
	l.runtimeSpec = &runtime.Spec

	var problems problem.Problems
	config.ValidateTrace(runtime.Spec.Trace, problem.Root(&problems).Child("spec.trace"))
	if len(problems) == 0 {
		return
	}
	l.notices.Warn(notice.Notice{
		Code:  notice.InvalidRuntime,
		Cause: fmt.Sprintf("the trace settings of AgentRuntime %s are ignored: %s", runtime.Name, problems[0]),
		Fix:   "correct that field",
	})
	withoutTrace := runtime.Spec
	withoutTrace.Trace = v1alpha1.Trace{}
	l.runtimeSpec = &withoutTrace
}

func (l *layers) wantsSidecars() bool {
	return l.isOn(Proxy) || l.isOn(SPIRE) || l.isOn(Registration)
}

// isOn resolves a switch that no AgentRuntime or annotation sets.
func (l *layers) isOn(setting *Setting[bool]) bool {
	return setting.resolve(l).typed.(bool)
}

func (l *layers) gates() *config.Gates {
	return &l.resolver.gates
}

// offUnless forces a job of AuthBridge off when its own gate is closed, or the gate for tools is.
func (l *layers) offUnless(gateOpen bool) (forced, set bool) {
	isExcludedTool := l.metadata.Labels[keys.TypeLabel] == keys.Tool && !l.gates().InjectTools
	return false, !gateOpen || isExcludedTool
}

// boolLabel reads a label that is "true" or "false". Any other value has no effect, and draws a warning elsewhere.
func (l *layers) boolLabel(key string) (on bool, source Source, set bool) {
	text := l.metadata.Labels[key]
	return text == "true", fromLabel(key), text == "true" || text == "false"
}

// sourceOfAnnotation names the add-on, if one gives the annotation the value that it has.
func (l *layers) sourceOfAnnotation(key string) Source {
	if name := l.addons.Annotating(key, l.metadata.Annotations[key]); name != "" {
		return FromAddon(name)
	}
	return fromAnnotation(key)
}
