package cluster

import (
	"bytes"
	"log/slog"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// The limits on the memory that the AgentRuntimes of one API group take, in bytes.
const (
	namespaceLimit = 16 << 20
	totalLimit     = 64 << 20
	// The last reservedBytes of totalLimit are for namespaces that use at most smallNamespaceLimit,
	// so that a few large tenants cannot lock out the rest.
	reservedBytes       = 8 << 20
	smallNamespaceLimit = 64 << 10

	// objectOverhead covers an AgentRuntime's struct and its entries in the store, the index and the budget.
	objectOverhead = 1 << 10
)

// budget decides which AgentRuntimes fit in memory, for one list and the watch that follows it.
type budget struct {
	mutex      sync.Mutex
	total      int
	namespaces map[string]*namespaceUsage
	// overLimit has the namespaces of the AgentRuntimes that did not fit.
	overLimit sets.Set[string]
	// changedSinceDrop is true when something has happened that may have made room.
	changedSinceDrop bool
}

type namespaceUsage struct {
	total int
	// sizes has the size of each AgentRuntime, by name.
	sizes map[string]int
}

func newBudget() *budget {
	return &budget{namespaces: map[string]*namespaceUsage{}, overLimit: sets.New[string]()}
}

// sizeOf estimates the memory that a converted AgentRuntime takes. It has no labels or status, and one annotation at most.
func sizeOf(agentRuntime *v1alpha1.AgentRuntime) int {
	spec := agentRuntime.Spec
	identity := len(agentRuntime.Namespace) + len(agentRuntime.Name)
	target := len(spec.TargetRef.APIVersion) + len(spec.TargetRef.Kind) + len(spec.TargetRef.Name)
	settings := len(spec.Type) + len(spec.Identity.SPIFFE.TrustDomain) +
		len(spec.Trace.Endpoint) + len(spec.Trace.Protocol)
	authorization := sizeOfAuth(spec) + len(agentRuntime.AuthError) + len(agentRuntime.Annotations[v1alpha1.AuthVersionAnnotation])
	// The keys of the store and the index repeat the identity and the target.
	return objectOverhead + 2*(identity+target) + settings + authorization
}

// sizeOfAuth counts each text and each object with what Go adds to it.
func sizeOfAuth(spec v1alpha1.AgentRuntimeSpec) int {
	if spec.Auth == nil && spec.Identity.AllowedAudiences == nil {
		return 0
	}
	const perQuote, perObject = 16, 256
	encoded := patch.Marshal([]any{spec.Auth, spec.Identity.AllowedAudiences})
	return len(encoded) + perQuote*bytes.Count(encoded, []byte(`"`)) + perObject*bytes.Count(encoded, []byte("{"))
}

// reserve counts an AgentRuntime in place of its earlier version, and reports whether it fits.
func (b *budget) reserve(agentRuntime *v1alpha1.AgentRuntime) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.releaseLocked(agentRuntime)

	namespace := agentRuntime.Namespace
	usage := b.namespaces[namespace]
	if usage == nil {
		usage = &namespaceUsage{sizes: map[string]int{}}
	}
	size := sizeOf(agentRuntime)
	if !withinLimits(usage.total+size, b.total+size) {
		if !b.overLimit.Has(namespace) {
			slog.Error("the namespace's AgentRuntimes are over the memory limit, so its agent Pods are denied",
				"namespace", namespace, "name", agentRuntime.Name, "bytes", size)
		}
		b.overLimit.Insert(namespace)
		return false
	}

	usage.sizes[agentRuntime.Name] = size
	usage.total += size
	b.total += size
	b.namespaces[namespace] = usage
	return true
}

func withinLimits(namespaceTotal, total int) bool {
	if namespaceTotal <= smallNamespaceLimit {
		return total <= totalLimit
	}
	return namespaceTotal <= namespaceLimit && total <= totalLimit-reservedBytes
}

// release stops counting an AgentRuntime.
func (b *budget) release(agentRuntime *v1alpha1.AgentRuntime) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.releaseLocked(agentRuntime)
}

func (b *budget) releaseLocked(agentRuntime *v1alpha1.AgentRuntime) {
	usage := b.namespaces[agentRuntime.Namespace]
	if usage == nil {
		return
	}
	size := usage.sizes[agentRuntime.Name]
	delete(usage.sizes, agentRuntime.Name)
	usage.total -= size
	b.total -= size
	if len(usage.sizes) == 0 {
		delete(b.namespaces, agentRuntime.Namespace)
	}
}

// noteChange records a deletion, or a change in a namespace that is over the limit. Either may have made room.
// Other changes are left out, because an operator's status updates would keep causing new lists.
func (b *budget) noteChange(change apiwatch.EventType, namespace string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	deleted := change == apiwatch.Deleted && b.overLimit.Len() > 0
	modified := change == apiwatch.Modified && b.overLimit.Has(namespace)
	if deleted || modified {
		b.changedSinceDrop = true
	}
}

// takeChange reports, once, that the AgentRuntimes that did not fit are worth another try.
func (b *budget) takeChange() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	changed := b.changedSinceDrop
	b.changedSinceDrop = false
	return changed
}

func (b *budget) isOverLimit(namespace string) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.overLimit.Has(namespace)
}

func (b *budget) overLimitCount() int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.overLimit.Len()
}
