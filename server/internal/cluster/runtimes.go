// Package cluster holds what an admission needs from the API server: a Pod's owners, its AgentRuntime
// and its ServiceAccount. It also tells whether this replica can reach the API server.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/internal/watch"
)

const targetIndex = "target"

// overLimitRetryInterval is how often, at most, the AgentRuntimes are listed again for those that did not fit.
const overLimitRetryInterval = 30 * time.Second

// rossoctlAgentRuntimes is the same resource in Rossoctl, whose operator installs its CRD.
var rossoctlAgentRuntimes = schema.GroupVersionResource{
	Group:    names.RossoctlRuntimeGroup,
	Version:  "v1alpha1",
	Resource: "agentruntimes",
}

// AgentRuntimeOptions says which AgentRuntimes are watched besides those of agent.kagenti.dev.
type AgentRuntimeOptions struct {
	// Rossoctl adds those of agent.rossoctl.dev.
	Rossoctl bool
	// Connection, if set, tells the watches about outages.
	Connection watch.Connection
}

// AgentRuntimes holds the cluster's AgentRuntimes, indexed by namespace and target.
type AgentRuntimes struct {
	groups []group
}

// group holds the AgentRuntimes of one API group.
type group struct {
	client *groupClient
	cache  *watch.Cache[*v1alpha1.AgentRuntime]
}

// NewAgentRuntimes returns an index that fills once it is started, with or without the CRDs.
func NewAgentRuntimes(clients Clients, options AgentRuntimeOptions) *AgentRuntimes {
	index := &AgentRuntimes{}
	index.addGroup(newGroupClient(clients, v1alpha1.AgentRuntimes), options.Connection)
	if options.Rossoctl {
		index.addGroup(newGroupClient(clients, rossoctlAgentRuntimes), options.Connection)
	}
	return index
}

func (r *AgentRuntimes) addGroup(client *groupClient, connection watch.Connection) {
	groupCache := watch.New[*v1alpha1.AgentRuntime](client, watch.Options{
		Description: client.resource.GroupResource().String(),
		Indexers:    cache.Indexers{targetIndex: indexByTarget},
		OnChange:    client.onCacheChange,
		IsCustom:    true,
		Connection:  connection,
	})
	r.groups = append(r.groups, group{client: client, cache: groupCache})
}

// Start keeps the index current until the context ends.
func (r *AgentRuntimes) Start(ctx context.Context) error {
	var running sync.WaitGroup
	for _, g := range r.groups {
		running.Go(func() { g.cache.Run(ctx) })
	}
	wait.Until(r.retryOverLimit, overLimitRetryInterval, ctx.Done())
	running.Wait()
	return nil
}

// retryOverLimit lists again where there may be room, since a watch does not resend what was dropped.
func (r *AgentRuntimes) retryOverLimit() {
	for _, g := range r.groups {
		if g.client.stored.Load().takeChange() {
			g.cache.Relist()
		}
	}
}

// HasSynced is true once the AgentRuntimes of each group have been read, or their CRD is known to be absent.
func (r *AgentRuntimes) HasSynced() bool {
	for _, g := range r.groups {
		if !g.cache.HasSynced() {
			return false
		}
	}
	return true
}

// IsCurrent is false while the AgentRuntimes of a group may have changed unseen.
func (r *AgentRuntimes) IsCurrent() bool {
	for _, g := range r.groups {
		if !g.cache.IsCurrent() {
			return false
		}
	}
	return true
}

// Ready is HasSynced as a readiness check.
func (r *AgentRuntimes) Ready() error {
	if !r.HasSynced() {
		return errors.New("the AgentRuntimes have not been read yet")
	}
	return nil
}

// CheckLimits fails for a namespace that has more AgentRuntimes than the index holds, so that Targeting may miss one.
func (r *AgentRuntimes) CheckLimits(namespace string) error {
	for _, g := range r.groups {
		if g.client.isOverLimit(namespace) {
			return fmt.Errorf("the %s of namespace %s do not fit in the webhook's memory, "+
				"whose limits are %d MiB for a namespace and %d MiB for the cluster",
				g.client.resource.GroupResource(), namespace, namespaceLimit>>20, totalLimit>>20)
		}
	}
	return nil
}

// Targeting returns the AgentRuntimes of a namespace that name the target. They must not be modified.
// Those of agent.kagenti.dev come first, so that every replica picks the same of two with one name and age.
func (r *AgentRuntimes) Targeting(namespace string, target owner.Link) []*v1alpha1.AgentRuntime {
	key := targetKey(namespace, target)
	var found []*v1alpha1.AgentRuntime
	for _, g := range r.groups {
		found = append(found, g.cache.ByIndex(targetIndex, key)...)
	}
	return found
}

func indexByTarget(object any) ([]string, error) {
	agentRuntime := object.(*v1alpha1.AgentRuntime)
	key := targetKey(agentRuntime.Namespace, owner.Target(agentRuntime))
	return []string{key}, nil
}

func targetKey(namespace string, target owner.Link) string {
	return namespace + "/" + target.Group + "/" + target.Kind + "/" + target.Name
}
