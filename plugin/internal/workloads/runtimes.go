package workloads

import (
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
)

// RuntimeKind is the kind of an AgentRuntime, in either API group.
const RuntimeKind = "AgentRuntime"

// Runtimes are the AgentRuntimes of both API groups, by their target.
type Runtimes map[Key][]*v1alpha1.AgentRuntime

// IsRuntime reports whether the object is an AgentRuntime of either API group.
func IsRuntime(object manifests.Object) bool {
	return object.Is(KagentiNames.RuntimeGroup, RuntimeKind) || object.Is(RossoctlNames.RuntimeGroup, RuntimeKind)
}

// RuntimesFrom indexes the AgentRuntimes among the objects.
func RuntimesFrom(objects []manifests.Object) Runtimes {
	runtimes := Runtimes{}
	for _, object := range objects {
		if !IsRuntime(object) {
			continue
		}
		// Like the server, use the fields that can be read and ignore the rest.
		runtime, _ := v1alpha1.FromUnstructured(object.Unstructured)
		runtime.APIVersion = object.GetAPIVersion()
		target := Key{Namespace: runtime.Namespace, Link: owner.Target(runtime)}
		runtimes[target] = append(runtimes[target], runtime)
	}
	return runtimes
}

// NamesOfRuntime returns the names to which the AgentRuntime's API group belongs.
func NamesOfRuntime(runtime *v1alpha1.AgentRuntime) Names {
	if runtime.GroupVersionKind().Group == RossoctlNames.RuntimeGroup {
		return RossoctlNames
	}
	return KagentiNames
}

// Under returns the target's AgentRuntimes in the API group of those names.
func (r Runtimes) Under(platform Names, target Key) []*v1alpha1.AgentRuntime {
	return slices.DeleteFunc(slices.Clone(r[target]), func(runtime *v1alpha1.AgentRuntime) bool {
		return NamesOfRuntime(runtime) != platform
	})
}

// WatchedRuntimes returns those of the target's AgentRuntimes that the server sees.
func (e *Engine) WatchedRuntimes(target Key) []*v1alpha1.AgentRuntime {
	if e.ReadsRossoctlNames() {
		return e.Runtimes[target]
	}
	return e.Runtimes.Under(KagentiNames, target)
}

// Runtime returns the AgentRuntime that applies to the Pod, or nil. The result names none if the Pod is skipped or refused.
func (a *Admission) Runtime() *v1alpha1.AgentRuntime {
	return owner.FindRuntime(a.Request.Workload, a.Request.Runtimes, new(notice.List))
}

// Rules returns those of the Pod's AgentRuntime, or nil.
func (a *Admission) Rules() []auth.Rule {
	runtime := a.Runtime()
	if runtime == nil || runtime.Spec.Auth == nil || runtime.Spec.Auth.Inbound == nil {
		return nil
	}
	return runtime.Spec.Auth.Inbound.Allow
}

// RequiresAuth reports whether a Pod with those annotations must not run without an AgentRuntime's auth.
func (e *Engine) RequiresAuth(annotations map[string]string) bool {
	annotation := func(key string) string {
		if annotations[key] == "" && e.ReadsRossoctlNames() {
			key = names.AsRossoctl(key)
		}
		return strings.TrimSpace(annotations[key])
	}
	isRequired, _ := parse.Bool(annotation(names.RequireAuthAnnotation)) // The engine refuses any other text.
	return isRequired || annotation(v1alpha1.AuthVersionAnnotation) != ""
}

// SeverityIfIgnored grades an AgentRuntime that has no effect. Whoever wrote its auth believes that callers are kept out.
func SeverityIfIgnored(runtimes ...*v1alpha1.AgentRuntime) finding.Severity {
	if slices.ContainsFunc(runtimes, (*v1alpha1.AgentRuntime).HasAuth) {
		return finding.Error
	}
	return finding.Warning
}
