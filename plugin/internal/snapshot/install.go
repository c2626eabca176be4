package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// InjectorName is the webhook's name in this chart, in the earlier one and in kagenti-operator's.
const InjectorName = "inject.kagenti.io"

// RenderedCRDKey marks the objects of a revision whose manifest holds the CRD.
const RenderedCRDKey = "kagenti.io/crd-rendered"

// Install is one install of the chart, by Helm or from its rendered output. Any part may be missing.
type Install struct {
	// Name and Namespace are those of the release.
	Name, Namespace string
	Version         string
	Deployment      *appsv1.Deployment
	Webhook         *Webhook
	// Release is the latest revision.
	Release *release.Release
	// Pods are the server's own.
	Pods []*corev1.Pod

	// ConfigErrors say which of the live configuration files the server would reject, by ConfigMap.
	ConfigErrors map[string]error
	// RenderedCRD is true when the release's manifest holds the CRD.
	RenderedCRD bool
}

// MakesAccounts is true under identity.createServiceAccounts, the webhook's only side effect.
func (i *Install) MakesAccounts() bool {
	return i.Webhook != nil && *i.Webhook.SideEffects == registrationv1.SideEffectClassNoneOnDryRun
}

var chartLabels = labels.Set{"app.kubernetes.io/part-of": "kagenti", "app.kubernetes.io/component": "injector"}

const (
	instanceLabel       = "app.kubernetes.io/instance"
	releaseNamespaceKey = "meta.helm.sh/release-namespace"
)

// ReadInstall finds the install with that name, or any, preferring one namespace.
// It looks for the chart's objects first, because Argo CD leaves no Helm release.
func (r *Reader) ReadInstall(name, preferredNamespace string) error {
	r.progress("looking for the install")
	found := r.findInstalls()
	isWanted := func(i *Install) bool { return name == "" || i.Name == name }
	if !slices.ContainsFunc(found, isWanted) {
		// An install that failed early has a release and no objects.
		for _, revision := range r.releases(metav1.NamespaceAll, name) {
			if values.IsOurs(revision.Chart) {
				found = append(found, &Install{Name: revision.Name, Namespace: revision.Namespace})
			}
		}
	}
	var names []string
	for _, i := range found {
		names = append(names, i.Name)
		if isWanted(i) && (r.Install == nil || i.Namespace == preferredNamespace && r.Install.Namespace != preferredNamespace) {
			r.Install = i
		}
	}
	switch {
	case r.Install != nil:
		delete(r.Unread, SourceReleases)
		r.readServerConfig()
	case r.Unread[SourceInstalls] != nil || r.Unread[SourceConfigurations] != nil:
		r.Unread[SourceInstalls] = cmp.Or(r.Unread[SourceInstalls], r.Unread[SourceConfigurations])
		r.Unread[SourceServerConfig] = r.Unread[SourceInstalls]
	case name != "":
		return fmt.Errorf("no install of kagenti-webhook is named %q (found: %s); leave the name out to find it", name, cmp.Or(strings.Join(names, ", "), "none"))
	default:
		// A pre-install check assumes the defaults, which always parse.
		config, _ := inject.ParseConfig([]byte("{}"))
		gates, _ := inject.ParseGates([]byte("{}"))
		r.Engine.Injector = inject.New(config, gates)
	}
	return nil
}

func (r *Reader) findInstalls() (found []*Install) {
	of := func(object metav1.Object, fallbackNamespace string) *Install {
		install := &Install{
			Name:      object.GetLabels()[instanceLabel],
			Namespace: cmp.Or(object.GetAnnotations()[releaseNamespaceKey], fallbackNamespace),
			Version:   object.GetLabels()["app.kubernetes.io/version"],
		}
		found = append(found, install)
		return install
	}
	each(r, SourceInstalls, new(appsv1.DeploymentList), everywhere, metav1.ListOptions{LabelSelector: chartLabels.String()}, func(d *appsv1.Deployment) {
		of(d, d.Namespace).Deployment = d
	})
	for _, w := range r.Webhooks {
		if !w.Mutating() || w.Name != InjectorName || !chartLabels.AsSelector().Matches(labels.Set(w.Configuration.GetLabels())) {
			continue
		}
		at := slices.IndexFunc(found, func(i *Install) bool {
			return i.Deployment != nil && i.Deployment.Name == w.Configuration.GetName() && i.Name == w.Configuration.GetLabels()[instanceLabel] &&
				(w.ClientConfig.Service == nil || w.ClientConfig.Service.Namespace == i.Deployment.Namespace)
		})
		if at >= 0 {
			found[at].Webhook = w
		} else if service := w.ClientConfig.Service; service != nil {
			of(w.Configuration, service.Namespace).Webhook = w
		} else {
			of(w.Configuration, "").Webhook = w
		}
	}
	// One that is registered matters more than one that is not.
	slices.SortStableFunc(found, func(a, b *Install) int { return cmp.Compare(rank(a), rank(b)) })
	return found
}

func rank(i *Install) int {
	if i.Webhook != nil {
		return 0
	}
	return 1
}

// releases returns the revisions that are not superseded or uninstalled, oldest first.
func (r *Reader) releases(namespace, name string) (revisions []*release.Release) {
	var storage driver.Driver = driver.NewSecrets(r.clientset.CoreV1().Secrets(namespace))
	if strings.HasPrefix(os.Getenv("HELM_DRIVER"), "configmap") {
		storage = driver.NewConfigMaps(r.clientset.CoreV1().ConfigMaps(namespace))
	}
	for _, status := range []release.Status{
		release.StatusDeployed, release.StatusFailed, release.StatusUninstalling,
		release.StatusPendingInstall, release.StatusPendingUpgrade, release.StatusPendingRollback,
	} {
		query := map[string]string{"owner": "helm", "status": status.String()}
		if name != "" {
			query["name"] = name
		}
		found, err := storage.Query(query)
		if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
			r.Unread[SourceReleases] = err
			return nil
		}
		revisions = append(revisions, found...)
	}
	slices.SortStableFunc(revisions, func(a, b *release.Release) int { return cmp.Compare(a.Version, b.Version) })
	return revisions
}

// readServerConfig builds the engine from the ConfigMaps that the Deployment mounts.
func (r *Reader) readServerConfig() {
	install := r.Install
	if install.Deployment == nil {
		r.Unread[SourceServerConfig] = cmp.Or(r.Unread[SourceInstalls], errors.New("the server's Deployment does not exist"))
		return
	}
	install.ConfigErrors = map[string]error{}
	prefix, namespace := install.Deployment.Name, install.Deployment.Namespace
	read := func(name, key string, parse func([]byte) error) {
		configMap, err := r.clientset.CoreV1().ConfigMaps(namespace).Get(r.ctx, name, metav1.GetOptions{})
		if err == nil {
			install.RenderedCRD = install.RenderedCRD || configMap.Annotations[RenderedCRDKey] != ""
			err = parse([]byte(configMap.Data[key]))
		}
		if _, invalid := errors.AsType[inject.Problems](err); invalid || apierrors.IsNotFound(err) {
			install.ConfigErrors[name] = err
		}
		if err != nil {
			r.Unread[SourceServerConfig] = fmt.Errorf("ConfigMap %s: %w", name, err)
		}
	}
	var config *inject.Config
	var gates *inject.Gates
	read(prefix+"-defaults", "config.yaml", func(data []byte) (err error) { config, err = inject.ParseConfig(data); return err })
	read(prefix+"-feature-gates", "feature-gates.yaml", func(data []byte) (err error) { gates, err = inject.ParseGates(data); return err })
	if config != nil && gates != nil {
		r.Engine.Injector = inject.New(config, gates)
	}
}
