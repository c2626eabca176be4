package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/kagenti/kagenti-webhook/server/internal/watch"
)

// Client is the part of client-go's typed client for one resource that the server uses.
type Client[Object, List runtime.Object] interface {
	watch.Client[List]
	Get(ctx context.Context, name string, options metav1.GetOptions) (Object, error)
	Create(ctx context.Context, object Object, options metav1.CreateOptions) (Object, error)
	Update(ctx context.Context, object Object, options metav1.UpdateOptions) (Object, error)
	Patch(
		ctx context.Context, name string, patchType types.PatchType, patch []byte,
		options metav1.PatchOptions, subresources ...string,
	) (Object, error)
}

// ConfigMapClient is a Client of ConfigMaps.
type ConfigMapClient = Client[*corev1.ConfigMap, *corev1.ConfigMapList]

// SecretClient is a Client of Secrets.
type SecretClient = Client[*corev1.Secret, *corev1.SecretList]

// ServiceAccountClient is a Client of ServiceAccounts.
type ServiceAccountClient = Client[*corev1.ServiceAccount, *corev1.ServiceAccountList]

// ConfigurationClient is a Client of MutatingWebhookConfigurations.
type ConfigurationClient = Client[
	*registrationv1.MutatingWebhookConfiguration, *registrationv1.MutatingWebhookConfigurationList,
]

// Clients are the clients of the API server. They stand in for client-go's Clientset,
// which links every API group and so adds 10 MiB to the server's memory.
type Clients struct {
	// REST is the client of the core group. It also reads any absolute path.
	REST     rest.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface

	registration rest.Interface
}

// builtInTypes has the API groups of the typed clients.
var builtInTypes = runtime.NewScheme()

var parameterCodec = runtime.NewParameterCodec(builtInTypes)

func init() {
	utilruntime.Must(corev1.AddToScheme(builtInTypes))
	utilruntime.Must(registrationv1.AddToScheme(builtInTypes))
}

// NewClients makes no request.
func NewClients(config *rest.Config) (Clients, error) {
	core, err := newRESTClient(config, "/api", corev1.SchemeGroupVersion)
	if err != nil {
		return Clients{}, err
	}
	registration, err := newRESTClient(config, "/apis", registrationv1.SchemeGroupVersion)
	if err != nil {
		return Clients{}, err
	}
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return Clients{}, err
	}
	metadataClient, err := metadata.NewForConfig(config)
	if err != nil {
		return Clients{}, err
	}
	return Clients{REST: core, Dynamic: dynamicClient, Metadata: metadataClient, registration: registration}, nil
}

func newRESTClient(config *rest.Config, apiPath string, version schema.GroupVersion) (rest.Interface, error) {
	config = rest.CopyConfig(config)
	config.APIPath = apiPath
	config.GroupVersion = &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(builtInTypes).WithoutConversion()
	return rest.RESTClientFor(config)
}

// ConfigMaps returns the client of a namespace's ConfigMaps.
func (c Clients) ConfigMaps(namespace string) ConfigMapClient {
	return gentype.NewClientWithList("configmaps", c.REST, parameterCodec, namespace,
		newEmpty[corev1.ConfigMap], newEmpty[corev1.ConfigMapList])
}

// Secrets returns the client of a namespace's Secrets.
func (c Clients) Secrets(namespace string) SecretClient {
	return gentype.NewClientWithList("secrets", c.REST, parameterCodec, namespace,
		newEmpty[corev1.Secret], newEmpty[corev1.SecretList])
}

// ServiceAccounts returns the client of a namespace's ServiceAccounts, or of all for metav1.NamespaceAll.
func (c Clients) ServiceAccounts(namespace string) ServiceAccountClient {
	return gentype.NewClientWithList("serviceaccounts", c.REST, parameterCodec, namespace,
		newEmpty[corev1.ServiceAccount], newEmpty[corev1.ServiceAccountList])
}

// Configurations returns the client of the MutatingWebhookConfigurations.
func (c Clients) Configurations() ConfigurationClient {
	return gentype.NewClientWithList(
		"mutatingwebhookconfigurations", c.registration, parameterCodec, metav1.NamespaceNone,
		newEmpty[registrationv1.MutatingWebhookConfiguration], newEmpty[registrationv1.MutatingWebhookConfigurationList])
}

func newEmpty[T any]() *T {
	return new(T)
}

// requestTimeout ends a stuck call, so that the next Pod can try again.
const requestTimeout = 10 * time.Second

// maxCalls bounds the calls in flight, which outlast the admissions that give up on them.
// It is above the number of admissions that the server takes at once.
const maxCalls = 1_200

// errNoAnswer means that the caller's context ended before the call did.
var errNoAnswer = errors.New("no answer from the API server")

var (
	errTooManyCalls = fmt.Errorf("%d calls already wait for the API server, which is the limit", maxCalls)
	errPanicked     = errors.New("the webhook failed, which is a bug; its log has the stack")
)

// sharedCalls lets admissions that need the same object share one call to the API server.
// The zero value is ready to use.
//
// singleflight.Group does not fit, because a panic in its DoChan ends the process, and
// because it keeps a channel for every caller that gave up, and has no limit on calls.
type sharedCalls[Result any] struct {
	mutex sync.Mutex
	calls map[string]*call[Result]
}

// call has its result and error once done is closed.
type call[Result any] struct {
	done   chan struct{}
	result Result
	err    error
}

// Do starts the function, or joins the call in flight for the key, and waits until it or the context ends.
func (g *sharedCalls[Result]) Do(ctx context.Context, key string, function func() (Result, error)) (Result, error) {
	var none Result
	shared, err := g.startOrJoin(key, function)
	if err != nil {
		return none, err
	}
	select {
	case <-shared.done:
		return shared.result, shared.err
	case <-ctx.Done():
		return none, errNoAnswer
	}
}

func (g *sharedCalls[Result]) startOrJoin(key string, function func() (Result, error)) (*call[Result], error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if shared, ok := g.calls[key]; ok {
		return shared, nil
	}
	if len(g.calls) >= maxCalls {
		return nil, errTooManyCalls
	}

	if g.calls == nil {
		g.calls = map[string]*call[Result]{}
	}
	shared := &call[Result]{done: make(chan struct{})}
	g.calls[key] = shared
	go g.run(key, shared, function)
	return shared, nil
}

func (g *sharedCalls[Result]) run(key string, shared *call[Result], function func() (Result, error)) {
	defer g.finish(key, shared)
	shared.result, shared.err = function()
}

// finish ends a call, and turns a panic into its error. It must be deferred.
func (g *sharedCalls[Result]) finish(key string, shared *call[Result]) {
	value := recover()
	if value != nil {
		slog.Error("a call to the API server panicked",
			"panic", fmt.Sprintf("%.2000s", fmt.Sprint(value)), "stack", string(debug.Stack()))
		shared.err = errPanicked
	}

	g.mutex.Lock()
	defer g.mutex.Unlock()
	delete(g.calls, key)
	close(shared.done)
}
