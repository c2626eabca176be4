package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // A kubeconfig may name an auth-provider, such as oidc.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// Client is a connection to a cluster.
type Client struct {
	config        *rest.Config
	clientset     kubernetes.Interface
	client        client.Client
	serverVersion string
	kubeContext   string
	// progress is told of each step as it starts.
	progress func(step string)
}

// reader fills a Snapshot. A read that fails is recorded in Unread, so that the other checks can still run.
type reader struct {
	*Client
	*Snapshot
	ctx context.Context
}

// Want says what to read besides the webhook configurations and the Namespaces.
type Want struct {
	// Namespace limits the snapshot to one namespace, which needs no rights outside it.
	Namespace string
	// Workload names one Pod or workload to get. The agents are then those of its namespace.
	Workload *WorkloadName

	// Servers are the conversion webhooks, the aggregated APIs, and the Services and Pods behind everything that is called.
	Servers bool
	// NetworkPolicies, Certificates and RunningPods are those of the Servers.
	NetworkPolicies bool
	Certificates    bool
	RunningPods     bool

	// Agents are the agents and tools, with the install that injects them.
	Agents bool
	// Release names that install. Among several, one in PreferredNamespace is taken.
	Release            string
	PreferredNamespace string
	// AllowUnknownConfig is for an app team, which may not read the server's configuration.
	AllowUnknownConfig bool
	// SidecarNeeds are the ConfigMaps, CSIDrivers and Services of the Agents.
	SidecarNeeds bool
	// Platform is the install's release, Pods, permissions and CRD, and the nodes.
	Platform bool
}

// Read fails only if something that want names does not exist. Each step uses what the earlier ones have found.
func (c *Client) Read(ctx context.Context, want Want) (*Snapshot, error) {
	r := &reader{Client: c, Snapshot: newSnapshot(), ctx: ctx}
	r.Live = true
	r.ServerVersion = c.serverVersion

	agentNamespace := want.Namespace
	if want.Workload != nil {
		agentNamespace = want.Workload.Namespace
		if err := r.readWorkload(*want.Workload); err != nil {
			return nil, err
		}
	}
	if err := r.readNamespaces(want.Namespace); err != nil {
		return nil, err
	}
	r.readWebhooks()
	if want.Agents {
		if err := r.readInstall(want.Release, want.PreferredNamespace); err != nil {
			return nil, err
		}
		r.ConfigIsUnknown = want.AllowUnknownConfig && r.Config == nil
	}
	if want.Platform {
		r.readPlatform()
	}
	if want.Servers {
		r.readExtensions()
		r.readBackends()
	}
	if want.NetworkPolicies {
		r.readNetworkPolicies()
	}
	if want.Certificates {
		r.readCertificates()
	}
	if want.RunningPods {
		r.readRunningPods()
	}
	if want.Agents {
		r.readAgents(agentNamespace)
	}
	if want.SidecarNeeds {
		r.readSidecarNeeds()
	}
	return r.Snapshot, nil
}

// Connect fails if the cluster does not answer, or rejects the credentials.
func Connect(ctx context.Context, config *rest.Config, kubeContext string, progress func(step string)) (*Client, error) {
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	serverVersion, err := clientset.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, connectionError(config.Host, err)
	}
	genericClient, err := client.New(config, client.Options{Scheme: readerScheme()})
	if err != nil {
		return nil, err
	}
	return &Client{
		config:        config,
		clientset:     clientset,
		client:        genericClient,
		serverVersion: serverVersion.GitVersion,
		kubeContext:   kubeContext,
		progress:      progress,
	}, nil
}

// String describes the cluster, for a report.
func (c *Client) String() string {
	return fmt.Sprintf("Cluster %s (context %s, %s)", c.config.Host, c.kubeContext, c.serverVersion)
}

// connectionError adds advice to the error of the first request.
func connectionError(host string, err error) error {
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the cluster at %s rejects your credentials; log in again, or check --kube-context", host)
	}
	// A url.Error would repeat the host.
	if requestErr, ok := errors.AsType[*url.Error](err); ok {
		err = requestErr.Err
	}
	return fmt.Errorf("cannot reach the cluster at %s: %w; check --kube-context and KUBECONFIG", host, err)
}

// readerScheme has the built-in kinds and CRDs. CRDs are read as protobuf too, because their schemas are large.
var readerScheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientscheme.AddToScheme(scheme))
	utilruntime.Must(apiextensionsv1.AddToScheme(scheme))
	utilruntime.Must(apiutil.AddToProtobufScheme(apiextensionsv1.AddToScheme))
	return scheme
})

// maxConcurrentRequests bounds the requests that a Client has in flight, so that it does not burden the API server.
const maxConcurrentRequests = 16

// concurrently calls do for each item, at most limit at a time, and waits for them all.
func concurrently[T any](items []T, limit int, do func(T)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = group.Wait() // Each call records its own failure.
}

// readNamespaces reads the one with that name, or all if it is empty. It fails only if that one is known not to exist.
func (r *reader) readNamespaces(name string) error {
	if name == "" {
		forEach(r, new(corev1.NamespaceList), clusterWide(SourceNamespaces), r.addNamespace)
		return nil
	}
	r.OnlyNamespace = name
	// A namespace's own roles may get it, though they may not list it.
	namespace, err := r.clientset.CoreV1().Namespaces().Get(r.ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("there is no namespace %q; see kubectl get namespaces", name)
	case err != nil:
		r.Unread[SourceNamespaces] = err
	default:
		r.addNamespace(namespace)
	}
	return nil
}

func (s *Snapshot) addNamespace(namespace *corev1.Namespace) {
	if namespace.DeletionTimestamp == nil {
		s.Namespaces[namespace.Name] = namespace.Labels
		s.NamespaceObjects = append(s.NamespaceObjects, manifests.FromTyped(namespace, corev1.SchemeGroupVersion.WithKind("Namespace")))
		return
	}
	var messages []string
	for _, condition := range namespace.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			messages = append(messages, condition.Message)
		}
	}
	s.Terminating[namespace.Name] = messages
}

// HeldInTerminating returns the sorted names of the namespaces that cannot be deleted
// because a conversion webhook or an aggregated API fails.
func (s *Snapshot) HeldInTerminating(w *Webhook) []string {
	var held []string
	for name, messages := range s.Terminating {
		if slices.ContainsFunc(messages, w.IsBlamedIn) {
			held = append(held, name)
		}
	}
	slices.Sort(held)
	return held
}

// WorkloadName names a Pod or a workload. Resource is any name that kubectl accepts for its kind.
type WorkloadName struct {
	Resource  string
	Namespace string
	Name      string
}

func (r *reader) readWorkload(name WorkloadName) error {
	kind, err := r.kindFor(name.Resource)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the cluster has no kind %q; see kubectl api-resources", name.Resource)
	}
	if err != nil {
		return fmt.Errorf("cannot look up the kind %q: %w", name.Resource, err)
	}

	object := new(unstructured.Unstructured)
	object.SetGroupVersionKind(kind)
	err = r.client.Get(r.ctx, client.ObjectKey{Namespace: name.Namespace, Name: name.Name}, object)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("namespace %s has no %s named %q; check the name, and -n", name.Namespace, kind.Kind, name.Name)
	}
	if err != nil {
		return err
	}

	r.Named = workloads.From(manifests.Object{Unstructured: object}, &r.Problems)
	if r.Named == nil {
		return fmt.Errorf("%s %s has no Pod template; name one of its Pods, or the workload that it points to", kind.Kind, name.Name)
	}
	return nil
}

// kindFor resolves a resource's singular, plural or short name, with or without its API group.
func (r *reader) kindFor(resource string) (schema.GroupVersionKind, error) {
	discovery := memory.NewMemCacheClient(r.clientset.Discovery())
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(discovery), discovery, nil)
	groupResource := schema.ParseGroupResource(strings.ToLower(resource))
	return mapper.KindFor(groupResource.WithVersion(""))
}
