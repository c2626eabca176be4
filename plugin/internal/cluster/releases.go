package cluster

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// currentStatuses are those of a revision that is neither superseded nor uninstalled.
var currentStatuses = []release.Status{
	release.StatusDeployed,
	release.StatusFailed,
	release.StatusUninstalling,
	release.StatusPendingInstall,
	release.StatusPendingUpgrade,
	release.StatusPendingRollback,
}

// readRevisions returns the current revisions of the Helm release with that name, oldest first.
// An empty name matches every release.
func (r *reader) readRevisions(namespace, name string) []*release.Release {
	storage := r.helmStorage(namespace)
	var revisions []*release.Release
	for _, status := range currentStatuses {
		selector := map[string]string{"owner": "helm", "status": status.String()}
		if name != "" {
			selector["name"] = name
		}
		found, err := storage.Query(selector)
		if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
			r.Unread[SourceReleases] = err
			return nil
		}
		revisions = append(revisions, found...)
	}
	slices.SortStableFunc(revisions, func(a, b *release.Release) int { return cmp.Compare(a.Version, b.Version) })
	return revisions
}

// helmStorage returns the place where Helm keeps its releases, which HELM_DRIVER chooses.
func (r *reader) helmStorage(namespace string) driver.Driver {
	if helmUsesConfigMaps() {
		return driver.NewConfigMaps(r.clientset.CoreV1().ConfigMaps(namespace))
	}
	return driver.NewSecrets(r.clientset.CoreV1().Secrets(namespace))
}

// readRelease finds the install's latest revision. Helm keeps it in the release's namespace,
// and Flux may keep it in any other.
func (r *reader) readRelease() {
	if r.readReleaseIn(r.Install.Namespace) || r.Unread[SourceReleases] != nil || !r.Install.madeByHelm {
		return
	}

	storageKind := "Secret"
	if helmUsesConfigMaps() {
		storageKind = "ConfigMap"
	}
	records := query{
		source:        SourceReleases,
		namespaces:    allNamespaces,
		labelSelector: labels.Set{"owner": "helm", "name": r.Install.Name}.String(),
	}
	namespaces := sets.New[string]()
	emptyList := metadataList(corev1.SchemeGroupVersion.WithKind(storageKind))
	forEach(r, emptyList, records, func(record *metav1.PartialObjectMetadata) {
		namespaces.Insert(record.Namespace)
	})
	for _, namespace := range sets.List(namespaces) {
		if r.readReleaseIn(namespace) {
			return
		}
	}
}

// readReleaseIn reports whether that namespace holds the records of the install.
func (r *reader) readReleaseIn(storageNamespace string) bool {
	for _, revision := range r.readRevisions(storageNamespace, r.Install.Name) {
		if revision.Namespace != r.Install.Namespace {
			continue
		}
		r.Install.Release = revision
		r.Install.StorageNamespace = storageNamespace
		if revision.Info.Status == release.StatusDeployed {
			r.Install.DeployedRevision = revision.Version
		}
	}
	return r.Install.Release != nil
}

func helmUsesConfigMaps() bool {
	return strings.HasPrefix(os.Getenv("HELM_DRIVER"), "configmap")
}
