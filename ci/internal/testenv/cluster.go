package testenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Cluster is an administrator's access to any cluster.
type Cluster struct {
	*kubernetes.Clientset
	Client     client.Client
	Config     *rest.Config
	Kubeconfig string
	// home holds the caches and plugins of Helm and kubectl, apart from the user's own.
	home string
}

func init() { log.SetLogger(logr.Discard()) }

// Connect makes no request.
func Connect(kubeconfig, scratch string) (*Cluster, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	c := &Cluster{Config: config, Kubeconfig: kubeconfig, home: scratch}
	if c.Clientset, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	c.Client, err = client.New(config, client.Options{})
	return c, err
}

// Offline runs commands that must work with no cluster.
func Offline(scratch string) *Cluster {
	return &Cluster{Kubeconfig: filepath.Join(scratch, "no-kubeconfig"), home: scratch}
}

// Env is the environment that points Helm and kubectl at this cluster.
func (c *Cluster) Env() []string {
	return []string{
		"KUBECONFIG=" + c.Kubeconfig,
		"KUBECACHEDIR=" + filepath.Join(c.home, "kube-cache"),
		"HELM_DATA_HOME=" + filepath.Join(c.home, "helm"),
		"HELM_CACHE_HOME=" + filepath.Join(c.home, "helm-cache"),
		"HELM_CONFIG_HOME=" + filepath.Join(c.home, "helm"),
	}
}

// Command prepares Helm or kubectl. A tool that cannot be fetched fails when the command runs.
func (c *Cluster) Command(ctx context.Context, tool Tool, args ...string) *exec.Cmd {
	path, err := tool.Path()
	cmd := exec.CommandContext(ctx, path, args...)
	if err != nil {
		cmd.Err = err
	}
	for _, variable := range os.Environ() {
		// HELM_KUBECONTEXT and its like would send Helm to the user's own cluster.
		if !strings.HasPrefix(variable, "HELM_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, c.Env()...)
	return cmd
}

// Run runs Helm or kubectl.
func (c *Cluster) Run(ctx context.Context, tool Tool, args ...string) Output {
	return Run(c.Command(ctx, tool, args...))
}

// Pipe is Run with standard input.
func (c *Cluster) Pipe(ctx context.Context, input string, tool Tool, args ...string) Output {
	cmd := c.Command(ctx, tool, args...)
	cmd.Stdin = strings.NewReader(input)
	return Run(cmd)
}

// Objects reads YAML documents.
func Objects(manifest string) (objects []*unstructured.Unstructured, err error) {
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case object != nil:
			objects = append(objects, object)
		}
	}
}

// Apply creates or updates each object of a manifest, and returns them as stored.
func (c *Cluster) Apply(ctx context.Context, namespace, manifest string) ([]*unstructured.Unstructured, error) {
	objects, err := Objects(manifest)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if object.GetNamespace() == "" {
			object.SetNamespace(namespace)
		}
		if err := c.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("testenv"), client.ForceOwnership); err != nil {
			return nil, fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return objects, nil
}

// CreateNamespace returns once the namespace can hold Pods.
func (c *Cluster) CreateNamespace(ctx context.Context, name string, labels map[string]string) error {
	if err := c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}); err != nil {
		return err
	}
	return Await(ctx, "the default ServiceAccount of "+name, func() error {
		_, err := c.CoreV1().ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// AwaitPods waits until at least count live Pods match a label selector.
func (c *Cluster) AwaitPods(ctx context.Context, namespace, selector string, count int) (pods []corev1.Pod, err error) {
	err = Await(ctx, "Pods with "+selector, func() error {
		list, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		pods = nil
		for _, pod := range list.Items {
			if pod.DeletionTimestamp == nil {
				pods = append(pods, pod)
			}
		}
		if len(pods) < count {
			return fmt.Errorf("%d of %d exist", len(pods), count)
		}
		return nil
	})
	return pods, err
}

// WriteKubeconfigFor writes a kubeconfig with a ServiceAccount's token.
func (c *Cluster) WriteKubeconfigFor(ctx context.Context, namespace, account, path string) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(30 * 24 * 3600))}}
	token, err := c.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return writeKubeconfig(path, c.Config.Host, c.Config.CAData, token.Status.Token)
}

func writeKubeconfig(path, server string, ca []byte, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"testenv": {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"testenv": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"testenv": {Cluster: "testenv", AuthInfo: "testenv"}},
		CurrentContext: "testenv",
	}, path)
}
