// Package testenv runs real Kubernetes, Helm, the server and the proxy for the demo, the tests and the benchmarks.
package testenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// tokenLifetime is long, because nothing renews the token of a demo that is left running.
const tokenLifetime = 30 * 24 * time.Hour

// Cluster is an administrator's access to any cluster.
type Cluster struct {
	*kubernetes.Clientset
	Client client.Client
	Config *rest.Config
	// Kubeconfig is the path of the kubeconfig file.
	Kubeconfig string

	// home holds the caches and plugins of Helm and kubectl, apart from the user's own.
	home string
}

func init() {
	// Without a logger, controller-runtime prints a warning with a stack trace.
	log.SetLogger(logr.Discard())
}

// Connect builds the clients for a kubeconfig, and makes no request.
// Helm and kubectl keep their files in the scratch directory.
func Connect(kubeconfig, scratch string) (*Cluster, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1 // This turns client-side rate limiting off.
	config.WarningHandler = rest.NoWarnings{}

	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	genericClient, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	return &Cluster{
		Clientset:  clientset,
		Client:     genericClient,
		Config:     config,
		Kubeconfig: kubeconfig,
		home:       scratch,
	}, nil
}

// Offline returns a Cluster with no clients and no kubeconfig, for commands that must work without one.
func Offline(scratch string) *Cluster {
	return &Cluster{Kubeconfig: filepath.Join(scratch, "no-kubeconfig"), home: scratch}
}

// CreateNamespace returns once the namespace can hold Pods, and has the CA that they mount.
func (c *Cluster) CreateNamespace(ctx context.Context, name string, labels map[string]string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	if err := c.Client.Create(ctx, namespace); err != nil {
		return err
	}
	return Await(ctx, "the default ServiceAccount and the CA of "+name, func() error {
		_, err := c.CoreV1().ConfigMaps(name).Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
		return errors.Join(err, c.checkDefaultServiceAccount(ctx, name))
	})
}

// checkDefaultServiceAccount fails until the ServiceAccount exists. Until then the API server refuses Pods.
func (c *Cluster) checkDefaultServiceAccount(ctx context.Context, namespace string) error {
	_, err := c.CoreV1().ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{})
	return err
}

// AwaitPods waits until at least count Pods match a label selector, and returns them.
// It ignores Pods that are terminating.
func (c *Cluster) AwaitPods(ctx context.Context, namespace, selector string, count int) ([]corev1.Pod, error) {
	var pods []corev1.Pod
	err := Await(ctx, "Pods with "+selector, func() error {
		list, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		pods = slices.DeleteFunc(list.Items, isTerminating)
		if len(pods) < count {
			return fmt.Errorf("%d of %d exist", len(pods), count)
		}
		return nil
	})
	return pods, err
}

func isTerminating(pod corev1.Pod) bool {
	return pod.DeletionTimestamp != nil
}

// PretendPodsAreReady stands in for a kubelet in one namespace, until stop is called.
func (c *Cluster) PretendPodsAreReady(ctx context.Context, namespace string) (stop func(), err error) {
	pods := c.CoreV1().Pods(namespace)
	// From version 0, a watch starts with the Pods that exist.
	watch, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}

	const ready = `{"status": {"phase": "Running",
		"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}`
	var kubelet sync.WaitGroup
	kubelet.Go(func() {
		for event := range watch.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && pod.Status.Phase == corev1.PodPending {
				// A Pod that is gone by now needs no status.
				_, _ = pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(ready), metav1.PatchOptions{}, "status")
			}
		}
	})
	return func() {
		watch.Stop()
		kubelet.Wait()
	}, nil
}

// Token returns a ServiceAccount's token. With no audience, it is one for the API server.
func (c *Cluster) Token(ctx context.Context, namespace, account string, audiences ...string) (string, error) {
	return c.tokenLasting(ctx, int64(tokenLifetime.Seconds()), namespace, account, audiences)
}

func (c *Cluster) tokenLasting(ctx context.Context, seconds int64, namespace, account string, audiences []string) (string, error) {
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{Audiences: audiences, ExpirationSeconds: &seconds},
	}
	response, err := c.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return response.Status.Token, nil
}

// WriteKubeconfigFor writes a kubeconfig with a ServiceAccount's token.
func (c *Cluster) WriteKubeconfigFor(ctx context.Context, namespace, account, path string) error {
	token, err := c.Token(ctx, namespace, account)
	if err != nil {
		return err
	}
	return writeKubeconfig(path, c.Config.Host, c.Config.CAData, token)
}

func writeKubeconfig(path, server string, caPEM []byte, token string) error {
	const name = "testenv"
	config := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: caPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
	return clientcmd.WriteToFile(config, path)
}

// ParseManifest decodes the YAML documents of a manifest, and skips the empty ones.
func ParseManifest(manifest string) ([]*unstructured.Unstructured, error) {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest))
	var objects []*unstructured.Unstructured
	for {
		var object *unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}

// Apply creates or updates each object of a manifest with server-side apply, and returns them as stored.
// The namespace is for the objects that name none.
func (c *Cluster) Apply(ctx context.Context, namespace, manifest string) ([]*unstructured.Unstructured, error) {
	objects, err := ParseManifest(manifest)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if object.GetNamespace() == "" {
			object.SetNamespace(namespace)
		}
		configuration := client.ApplyConfigurationFromUnstructured(object)
		if err := c.Client.Apply(ctx, configuration, client.FieldOwner("testenv"), client.ForceOwnership); err != nil {
			return nil, fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return objects, nil
}
