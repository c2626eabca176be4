package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // A kubeconfig may name an auth-provider, such as oidc.
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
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
