package reload

import (
	"crypto/sha256"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	clientcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kagenti/kagenti-webhook/server/internal/follow"
)

// Watch also takes the files straight from their ConfigMaps, where those are named.
// The kubelet can take minutes to update a mount, and the replicas that a rollout
// is draining would go on injecting the old configuration. Call it before Start.
func (r *Reloader) Watch(client clientcorev1.ConfigMapsGetter, config, gates types.NamespacedName) {
	r.watch(client, config, r.config.name, r.config.announce)
	r.watch(client, gates, r.gates.name, r.gates.announce)
}

func (r *Reloader) watch(client clientcorev1.ConfigMapsGetter, name types.NamespacedName, key string, announce func(content []byte, publish func())) {
	if name.Name == "" {
		return
	}
	var configMap *follow.Copy[*corev1.ConfigMap]
	configMap = follow.New[*corev1.ConfigMap](client.ConfigMaps(name.Namespace), follow.Options{
		What: "ConfigMap " + name.String(), Name: name.Name,
		Changed: func() {
			if current := configMap.Only(); current != nil {
				r.mutex.Lock()
				defer r.mutex.Unlock()
				announce([]byte(current.Data[key]), r.publish)
			}
		},
	})
	r.watches = append(r.watches, configMap.Run)
}

func (f *file[T]) announce(content []byte, publish func()) {
	const remembered = 32
	if digest := sha256.Sum256(content); len(f.announced) == 0 || f.announced[len(f.announced)-1] != digest {
		f.announced = append(f.announced[max(0, len(f.announced)-remembered):], digest)
		f.apply(content, publish)
	}
}

// superseded is true when the mount has only now caught up with something that the ConfigMap no longer holds.
func (f *file[T]) superseded(content []byte) bool {
	digest := sha256.Sum256(content)
	return slices.Contains(f.announced, digest) && f.announced[len(f.announced)-1] != digest
}
