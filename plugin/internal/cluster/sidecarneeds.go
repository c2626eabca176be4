package cluster

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// readSidecarNeeds reads the ConfigMaps and CSIDrivers that sidecars may use,
// and the Services that may lead to a sidecar.
func (r *reader) readSidecarNeeds() {
	r.progress("reading the agents' namespaces")
	namespaces := listScope(r.AgentNamespaces())

	r.ConfigMaps = map[types.NamespacedName]map[string]string{}
	for _, name := range []string{names.PlatformConfigMap, names.RoutesVolume} {
		configMaps := query{source: SourceConfigMaps, namespaces: namespaces, fieldSelector: nameIs(name)}
		forEach(r, new(corev1.ConfigMapList), configMaps, func(configMap *corev1.ConfigMap) {
			r.ConfigMaps[namespacedName(configMap)] = configMap.Data
		})
	}

	r.Drivers = sets.New[string]()
	forEach(r, new(storagev1.CSIDriverList), clusterWide(SourceDrivers), func(driver *storagev1.CSIDriver) {
		r.Drivers.Insert(driver.Name)
	})

	services := query{source: SourceAgentServices, namespaces: namespaces}
	r.AgentServices = list[*corev1.Service](r, new(corev1.ServiceList), services)
}

// MayMissSidecarPorts reports whether a proxy may take over a named port that Services then cannot find.
// Kubernetes looks for a named targetPort on native sidecars only from 1.33.
func (s *Snapshot) MayMissSidecarPorts() bool {
	serverVersion, err := version.ParseGeneric(s.ServerVersion)
	return err != nil || serverVersion.LessThan(version.MajorMinor(1, 33))
}
