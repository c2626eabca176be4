package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
)

// RenderedCRDKey is the annotation on the objects of a revision whose manifest holds the CRD.
const RenderedCRDKey = "kagenti.io/crd-rendered"

const (
	instanceLabel              = "app.kubernetes.io/instance"
	versionLabel               = "app.kubernetes.io/version"
	releaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// chartLabels are on the chart's Deployment and webhook configuration.
var chartLabels = labels.Set{"app.kubernetes.io/part-of": "kagenti", "app.kubernetes.io/component": "injector"}

// Install is one install of the chart, by Helm or from its rendered output. Any part may be missing.
type Install struct {
	// Name and Namespace are those of the release.
	Name       string
	Namespace  string
	Version    string
	Deployment *appsv1.Deployment
	Webhook    *Webhook
	// Release is the latest revision.
	Release *release.Release
	// DeployedRevision is the number of the latest revision that Helm records as deployed, or 0 if there is none.
	DeployedRevision int
	// StorageNamespace is where Helm keeps its record of the Release.
	StorageNamespace string
	// Pods are the server's own.
	Pods []*corev1.Pod

	// ConfigErrors holds the error of each of the server's ConfigMaps that is missing or invalid, by name.
	ConfigErrors map[string]error
	// RenderedCRD is true when the release's manifest holds the CRD.
	RenderedCRD bool

	// madeByHelm is false when Argo CD or kubectl applied the chart, so that there is no release to look for.
	madeByHelm bool
}

// MakesAccounts reports whether identity.createServiceAccounts is on, which is the webhook's only side effect.
func (i *Install) MakesAccounts() bool {
	return i.Webhook != nil && *i.Webhook.SideEffects == registrationv1.SideEffectClassNoneOnDryRun
}

// PredatesFallback reports whether the server is from before 0.3.0, which added the fallback configuration.
// An upgrade starts with the new plugin, which must then advise the upgrade and not a restart.
func (i *Install) PredatesFallback() bool {
	return i.Deployment != nil && flagValue(serverArgs(i.Deployment), "--fallback-config-path") == ""
}

// serverArgs returns the server's arguments as the kubelet expands them.
func serverArgs(deployment *appsv1.Deployment) []string {
	var args []string
	for _, arg := range deployment.Spec.Template.Spec.Containers[0].Args {
		args = append(args, strings.ReplaceAll(arg, "$(POD_NAMESPACE)", deployment.Namespace))
	}
	return args
}

// InstalledWebhook returns the install's first injection webhook, or nil if there is no install or it has none.
func (s *Snapshot) InstalledWebhook() *Webhook {
	if s.Install == nil {
		return nil
	}
	return s.Install.Webhook
}

// readInstall finds the install with that name, or any install if the name is empty, and reads
// its configuration. Among several it prefers one in preferredNamespace. It fails only if a named install is absent.
func (r *reader) readInstall(name, preferredNamespace string) error {
	r.progress("looking for the install")
	// The chart's objects are searched first, because Argo CD leaves no Helm release.
	installs := r.installsFromObjects()
	r.Install = chooseInstall(installs, name, preferredNamespace)
	if r.Install == nil {
		// An install that failed early has a release and no objects.
		installs = append(installs, r.installsFromReleases(name)...)
		r.Install = chooseInstall(installs, name, preferredNamespace)
	}
	if r.Install != nil {
		// readPlatform reads the release again in one namespace, which needs fewer rights.
		delete(r.Unread, SourceReleases)
		r.readServerConfig()
		r.readGuard()
		return nil
	}

	readErr := cmp.Or(r.Unread[SourceInstalls], r.Unread[SourceConfigurations])
	switch {
	case readErr != nil:
		// The install may be among the objects that could not be read.
		r.Unread[SourceInstalls] = readErr
		r.Unread[SourceServerConfig] = readErr
	case name != "" && r.Unread[SourceReleases] != nil:
		return fmt.Errorf("no Deployment or webhook belongs to a release named %q, "+
			"and Helm's releases could not be read: %w", name, r.Unread[SourceReleases])
	case name != "":
		return noSuchInstall(name, installs)
	default:
		// A check before the install assumes the default values.
		r.Config, _ = config.Parse([]byte("{}"))
		r.Gates, _ = config.ParseGates([]byte("{}"))
	}
	return nil
}

// chooseInstall returns the first install with that name in the preferred namespace, or else the first
// with that name, or else nil. An empty name matches every install.
func chooseInstall(installs []*Install, name, preferredNamespace string) *Install {
	var first *Install
	for _, install := range installs {
		if name != "" && install.Name != name {
			continue
		}
		if install.Namespace == preferredNamespace {
			return install
		}
		if first == nil {
			first = install
		}
	}
	return first
}

func noSuchInstall(name string, installs []*Install) error {
	var names []string
	for _, install := range installs {
		names = append(names, install.Name)
	}
	found := cmp.Or(strings.Join(names, ", "), "none")
	return fmt.Errorf("no install of kagenti-webhook is named %q (found: %s); leave the name out to find it",
		name, found)
}

// installsFromObjects pairs the chart's Deployments with its webhooks. Installs with a webhook come first,
// because only they affect Pods.
func (r *reader) installsFromObjects() []*Install {
	var installs []*Install
	deployments := query{source: SourceInstalls, namespaces: allNamespaces, labelSelector: chartLabels.String()}
	forEach(r, new(appsv1.DeploymentList), deployments, func(deployment *appsv1.Deployment) {
		install := newInstall(deployment, deployment.Namespace)
		install.Deployment = deployment
		installs = append(installs, install)
	})

	for _, w := range r.Webhooks {
		if !isChartWebhook(w) {
			continue
		}
		index := slices.IndexFunc(installs, func(install *Install) bool { return install.serves(w) })
		if index >= 0 {
			installs[index].Webhook = w
			continue
		}
		serviceNamespace := ""
		if service := w.ClientConfig.Service; service != nil {
			serviceNamespace = service.Namespace
		}
		install := newInstall(w.Configuration, serviceNamespace)
		install.Webhook = w
		installs = append(installs, install)
	}

	registered := lists.Filter(installs, func(install *Install) bool { return install.Webhook != nil })
	unregistered := lists.Filter(installs, func(install *Install) bool { return install.Webhook == nil })
	return slices.Concat(registered, unregistered)
}

// newInstall takes the release's name, namespace and version from one of its objects.
func newInstall(object metav1.Object, fallbackNamespace string) *Install {
	// A label cannot hold a plus sign, so the chart writes an underscore for it.
	version := strings.ReplaceAll(object.GetLabels()[versionLabel], "_", "+")
	return &Install{
		Name:       object.GetLabels()[instanceLabel],
		Namespace:  cmp.Or(object.GetAnnotations()[releaseNamespaceAnnotation], fallbackNamespace),
		Version:    version,
		madeByHelm: object.GetAnnotations()[releaseNamespaceAnnotation] != "",
	}
}

// isChartWebhook matches the first injection webhook of a release, so that each release is found once.
func isChartWebhook(w *Webhook) bool {
	return w.Mutating() && w.Name == InjectorName && w.HasChartLabels()
}

// HasChartLabels reports whether a release of this chart made the webhook's configuration.
func (w *Webhook) HasChartLabels() bool {
	return chartLabels.AsSelector().Matches(labels.Set(w.Configuration.GetLabels()))
}

// serves reports whether the install's Deployment is the webhook's server. The chart gives both one name.
func (i *Install) serves(w *Webhook) bool {
	if i.Deployment == nil {
		return false
	}
	sameName := i.Deployment.Name == w.Configuration.GetName()
	sameRelease := i.Name == w.Configuration.GetLabels()[instanceLabel]
	service := w.ClientConfig.Service
	sameNamespace := service == nil || service.Namespace == i.Deployment.Namespace
	return sameName && sameRelease && sameNamespace
}

func (r *reader) installsFromReleases(name string) []*Install {
	var installs []*Install
	for _, revision := range r.readRevisions(metav1.NamespaceAll, name) {
		if values.IsOurs(revision.Chart) {
			installs = append(installs, &Install{Name: revision.Name, Namespace: revision.Namespace, madeByHelm: true})
		}
	}
	return installs
}

// MayBeInstalled is also true when the install could not be read.
func (s *Snapshot) MayBeInstalled() bool {
	return s.Install != nil || s.Unread[SourceInstalls] != nil
}
