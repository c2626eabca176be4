// Package agentruntimes watches the cluster's AgentRuntimes, and finds them by the workload that they target.
package agentruntimes

import (
	"context"
	"errors"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/internal/watchcache"
)

const targetIndex = "target"

// Index holds the cluster's AgentRuntimes, indexed by namespace and target.
type Index struct {
	cache *watchcache.Cache[*v1alpha1.AgentRuntime]
}

// NewIndex returns an Index that fills once it is started, with or without the CRD.
func NewIndex(client dynamic.Interface) *Index {
	typedClient := convertingClient{resource: client.Resource(v1alpha1.AgentRuntimes)}
	options := watchcache.Options{
		Description: v1alpha1.AgentRuntimes.GroupResource().String(),
		Indexers:    cache.Indexers{targetIndex: indexByTarget},
	}
	return &Index{cache: watchcache.New[*v1alpha1.AgentRuntime](typedClient, options)}
}

// Start keeps the index current until the context ends.
func (i *Index) Start(ctx context.Context) error {
	i.cache.Run(ctx)
	return nil
}

// NeedLeaderElection is false, because every replica answers from its own index.
func (*Index) NeedLeaderElection() bool {
	return false
}

// HasSynced is true once the AgentRuntimes have been read, or their CRD is known to be absent.
func (i *Index) HasSynced() bool {
	return i.cache.HasSynced()
}

// Ready is HasSynced as a readiness check.
func (i *Index) Ready() error {
	if !i.HasSynced() {
		return errors.New("the AgentRuntimes have not been read yet")
	}
	return nil
}

// Targeting returns the AgentRuntimes of a namespace that name the target. They must not be modified.
func (i *Index) Targeting(namespace string, target inject.Link) []*v1alpha1.AgentRuntime {
	return i.cache.ByIndex(targetIndex, targetKey(namespace, target))
}

func indexByTarget(object any) ([]string, error) {
	agentRuntime := object.(*v1alpha1.AgentRuntime)
	key := targetKey(agentRuntime.Namespace, inject.Target(agentRuntime))
	return []string{key}, nil
}

func targetKey(namespace string, target inject.Link) string {
	return namespace + "/" + target.Group + "/" + target.Kind + "/" + target.Name
}
