package agents

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// MissingNeed names a ConfigMap or a CSI driver without which the sidecars of an admitted Pod cannot start,
// or returns "". It does not look at Secrets, or at what could not be read.
func (a *Agent) MissingNeed(admitted *corev1.Pod) string {
	s := a.fleet.Snapshot
	for _, need := range sidecar.Needs(admitted) {
		switch {
		case need.Kind == "CSIDriver" && s.Drivers != nil && s.Unread[cluster.SourceDrivers] == nil:
			if !s.Drivers.Has(need.Name) {
				return "the CSI driver " + need.Name
			}
		case need.Kind == "ConfigMap" && s.ConfigMaps != nil && s.Unread[cluster.SourceConfigMaps] == nil:
			data := s.ConfigMaps[types.NamespacedName{Namespace: a.Request.Namespace, Name: need.Name}]
			if _, hasKey := data[need.Key]; !hasKey && need.Key != "" {
				return "the key " + need.Key + " of ConfigMap " + need.Name
			}
		}
	}
	return ""
}
