package cluster

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// sidecarConfigMaps are those that a proxy may read in its namespace.
var sidecarConfigMaps = []string{names.PlatformConfigMap, names.RoutesVolume}

// readSidecarNeeds reads the ConfigMaps and CSIDrivers that sidecars may use,
// and the Services that may lead to a sidecar.
func (r *reader) readSidecarNeeds() {
	r.progress("reading the agents' namespaces")
	namespaces := listScope(r.AgentNamespaces())

	r.ConfigMaps = map[types.NamespacedName]map[string]string{}
	for _, name := range sidecarConfigMaps {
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

var secretKind = corev1.SchemeGroupVersion.WithKind("Secret")

// MaxSecretsRead bounds the sidecars' Secrets that are read one by one, since each agent may have its own.
const MaxSecretsRead = 100

// ReadSecretKeys adds to the snapshot which of those Secrets exist, and the names of their keys.
// Beyond MaxSecretsRead, it records only that they exist.
func (c *Client) ReadSecretKeys(ctx context.Context, s *Snapshot, names []types.NamespacedName) {
	r := &reader{Client: c, Snapshot: s, ctx: ctx}
	r.progress("reading the sidecars' Secrets")
	r.SecretKeys = map[types.NamespacedName]sets.Set[string]{}
	r.UnopenedSecrets = sets.New[types.NamespacedName]()

	names = uniqueNames(names)
	opened := names[:min(len(names), MaxSecretsRead)]
	r.getSecrets(SourceSecrets, opened, func(secret *corev1.Secret) {
		r.SecretKeys[namespacedName(secret)] = sets.KeySet(secret.Data)
	})

	others := sets.New(names[len(opened):]...)
	var namespaces []string
	for name := range others {
		namespaces = append(namespaces, name.Namespace)
	}
	secrets := query{source: SourceSecrets, namespaces: listScope(namespaces), fieldSelector: notHelmReleases}
	forEach(r, metadataList(secretKind), secrets, func(secret *metav1.PartialObjectMetadata) {
		if others.Has(namespacedName(secret)) {
			r.UnopenedSecrets.Insert(namespacedName(secret))
		}
	})
}

// getSecrets visits those of the Secrets that exist. A list would also fetch the data of Secrets that we do not need.
func (r *reader) getSecrets(source Source, names []types.NamespacedName, visit func(*corev1.Secret)) {
	type request struct {
		name   types.NamespacedName
		secret *corev1.Secret
		err    error
	}
	var requests []*request
	for _, name := range uniqueNames(names) {
		requests = append(requests, &request{name: name})
	}
	concurrently(requests, maxConcurrentRequests, func(each *request) {
		secrets := r.clientset.CoreV1().Secrets(each.name.Namespace)
		each.secret, each.err = secrets.Get(r.ctx, each.name.Name, metav1.GetOptions{})
	})

	for _, each := range requests {
		switch {
		case each.err == nil:
			visit(each.secret)
		case !apierrors.IsNotFound(each.err):
			r.recordUnread(source, each.err)
		}
	}
}

// uniqueNames sorts the names. It drops an empty one, which a Pod may have among its pull secrets.
func uniqueNames(names []types.NamespacedName) []types.NamespacedName {
	sorted := slices.SortedFunc(slices.Values(names), func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return slices.DeleteFunc(slices.Compact(sorted), func(name types.NamespacedName) bool { return name.Name == "" })
}
