package cluster

import (
	"context"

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
