package snapshot

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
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
func (r *Reader) readRevisions(namespace, name string) []*release.Release {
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
func (r *Reader) helmStorage(namespace string) driver.Driver {
	if strings.HasPrefix(os.Getenv("HELM_DRIVER"), "configmap") {
		return driver.NewConfigMaps(r.clientset.CoreV1().ConfigMaps(namespace))
	}
	return driver.NewSecrets(r.clientset.CoreV1().Secrets(namespace))
}
