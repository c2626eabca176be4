package testenv

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Server is bin/kagenti-webhook, run as a kubelet would run the chart's Deployment:
// with its arguments, its volumes and its ServiceAccount's token.
type Server struct {
	*Process
	Address        string
	HealthAddress  string
	MetricsAddress string

	cluster   *Cluster
	namespace string
	podSpec   corev1.PodSpec
	// rootDir stands in for the container's file system.
	rootDir string
}

// StartServer runs one replica of a Deployment on the given address, and does not wait for it.
func (p *ControlPlane) StartServer(ctx context.Context, namespace, deployment, address string) (*Server, error) {
	stored, err := p.AppsV1().Deployments(namespace).Get(ctx, deployment, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	rootDir, err := os.MkdirTemp(p.Dir, deployment+"-")
	if err != nil {
		return nil, err
	}
	server := &Server{
		Address:        address,
		HealthAddress:  FreeAddress(),
		MetricsAddress: FreeAddress(),
		cluster:        p.Cluster,
		namespace:      namespace,
		podSpec:        stored.Spec.Template.Spec,
		rootDir:        rootDir,
	}

	kubeconfig := server.File("kubeconfig")
	if err := p.WriteKubeconfigFor(ctx, namespace, server.podSpec.ServiceAccountName, kubeconfig); err != nil {
		return nil, err
	}
	if err := server.SyncVolumes(ctx); err != nil {
		return nil, err
	}

	args := []string{"--kubeconfig=" + kubeconfig}
	for _, arg := range server.container().Args {
		args = append(args, server.localArg(arg))
	}
	server.Process, err = p.Start(filepath.Base(rootDir), Path("bin", "kagenti-webhook"), args...)
	return server, err
}

func (s *Server) container() *corev1.Container {
	return &s.podSpec.Containers[0]
}

// localArg adapts one of the container's arguments to this machine.
// A Pod has its own files and ports, which here move to rootDir and to free loopback ports.
func (s *Server) localArg(arg string) string {
	flag, value, _ := strings.Cut(arg, "=")
	switch {
	case strings.HasPrefix(value, "/"):
		return flag + "=" + s.File(value)
	case flag == "--webhook-bind-address":
		return flag + "=" + s.Address
	case flag == "--health-probe-bind-address":
		return flag + "=" + s.HealthAddress
	case flag == "--metrics-bind-address" && value != "0": // "0" turns metrics off.
		return flag + "=" + s.MetricsAddress
	default:
		return arg
	}
}

// Ready runs the Deployment's readiness probe once.
func (s *Server) Ready() error {
	path := s.container().ReadinessProbe.HTTPGet.Path
	_, err := httpGet("http://" + s.HealthAddress + path)
	return err
}

// AwaitReady waits for the readiness probe to pass.
func (s *Server) AwaitReady(ctx context.Context) error {
	return s.Await(ctx, s.Ready)
}

// httpGet returns the response's body, and an error too unless the status is 200.
func httpGet(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()

	body, err := io.ReadAll(response.Body)
	if err != nil {
		return string(body), err
	}
	if response.StatusCode != http.StatusOK {
		return string(body), fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), nil
}
