package reload

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/server/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/internal/watch"
)

type configMapCache = watch.Cache[*corev1.ConfigMap]

// WatchConfigMaps also takes the files straight from their ConfigMaps, where those are named.
// The kubelet can take minutes to update a mount, and the replicas that a rollout is
// draining would go on injecting the old configuration. Call it before Start.
// The connection may be nil.
func (r *Reloader) WatchConfigMaps(
	clientFor func(namespace string) cluster.ConfigMapClient, connection watch.Connection,
	config, gates types.NamespacedName,
) {
	r.addWatch(clientFor(config.Namespace), connection, config, r.config.name, r.config.updateFromConfigMap)
	r.addWatch(clientFor(gates.Namespace), connection, gates, r.gates.name, r.gates.updateFromConfigMap)
}

// addWatch arranges for update to get the value of one key whenever the ConfigMap changes.
func (r *Reloader) addWatch(
	client cluster.ConfigMapClient, connection watch.Connection,
	name types.NamespacedName, key string, update func(content []byte),
) {
	if name.Name == "" {
		return
	}
	var cache *configMapCache
	onChange := func() {
		configMap := cache.Single()
		if configMap == nil {
			return
		}
		r.mutex.Lock()
		defer r.mutex.Unlock()
		update([]byte(configMap.Data[key]))
	}
	cache = watch.New[*corev1.ConfigMap](client, watch.Options{
		Description: "ConfigMap " + name.String(),
		Name:        name.Name,
		OnChange:    onChange,
		Connection:  connection,
	})
	r.watches = append(r.watches, cache)
}
