package testenv

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Server is bin/kagenti-webhook, run as a kubelet would run the chart's Deployment:
// with its arguments, its volumes and its ServiceAccount's token.
type Server struct {
	*Process
	Address, HealthAddress, MetricsAddress string

	cluster   *Cluster
	namespace string
	pod       corev1.PodSpec
	dir       string
}

// StartServer runs one replica of a Deployment on the given address, and does not wait for it.
func (p *ControlPlane) StartServer(ctx context.Context, namespace, deployment, address string) (*Server, error) {
	found, err := p.AppsV1().Deployments(namespace).Get(ctx, deployment, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	s := &Server{
		Address: address, HealthAddress: FreeAddress(), MetricsAddress: FreeAddress(),
		cluster: p.Cluster, namespace: namespace, pod: found.Spec.Template.Spec,
	}
	if s.dir, err = os.MkdirTemp(p.Dir, deployment+"-"); err != nil {
		return nil, err
	}
	kubeconfig := filepath.Join(s.dir, "kubeconfig")
	if err := p.WriteKubeconfigFor(ctx, namespace, s.pod.ServiceAccountName, kubeconfig); err != nil {
		return nil, err
	}
	if err := s.SyncVolumes(ctx); err != nil {
		return nil, err
	}

	args := []string{"--kubeconfig=" + kubeconfig}
	for _, arg := range s.pod.Containers[0].Args {
		// A Pod has its own files and ports. Here they move to a folder and to free loopback ports.
		switch flag, value, _ := strings.Cut(arg, "="); {
		case strings.HasPrefix(value, "/"):
			arg = flag + "=" + s.File(value)
		case flag == "--webhook-bind-address":
			arg = flag + "=" + s.Address
		case flag == "--health-probe-bind-address":
			arg = flag + "=" + s.HealthAddress
		case flag == "--metrics-bind-address" && value != "0":
			arg = flag + "=" + s.MetricsAddress
		}
		args = append(args, arg)
	}
	s.Process, err = p.Start(filepath.Base(s.dir), Path("bin", "kagenti-webhook"), args...)
	return s, err
}

// File is where a path inside the container lies on this machine.
func (s *Server) File(path string) string { return filepath.Join(s.dir, path) }

// SyncVolumes copies the ConfigMaps and Secrets to their mounts, as a kubelet does now and then.
func (s *Server) SyncVolumes(ctx context.Context) error {
	for _, mount := range s.pod.Containers[0].VolumeMounts {
		files, err := s.filesOf(ctx, mount.Name)
		if err != nil {
			return err
		}
		for name, content := range files {
			if err := s.WriteFile(filepath.Join(mount.MountPath, name), content); err != nil {
				return err
			}
		}
	}
	return nil
}

// WriteFile replaces a mounted file in one step.
func (s *Server) WriteFile(path string, content []byte) error {
	path = s.File(path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (s *Server) filesOf(ctx context.Context, name string) (map[string][]byte, error) {
	for _, volume := range s.pod.Volumes {
		switch {
		case volume.Name != name:
		case volume.Secret != nil:
			secret, err := s.cluster.CoreV1().Secrets(s.namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
			return secret.Data, err
		case volume.ConfigMap != nil:
			configMap, err := s.cluster.CoreV1().ConfigMaps(s.namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
			files := map[string][]byte{}
			for key, text := range configMap.Data {
				files[key] = []byte(text)
			}
			return files, err
		}
	}
	return nil, fmt.Errorf("volume %s is not a ConfigMap or a Secret", name)
}

// Ready runs the Deployment's readiness probe once.
func (s *Server) Ready() error {
	_, err := get("http://" + s.HealthAddress + s.pod.Containers[0].ReadinessProbe.HTTPGet.Path)
	return err
}

// AwaitReady waits for the readiness probe.
func (s *Server) AwaitReady(ctx context.Context) error { return s.Await(ctx, s.Ready) }

// Metrics is the text of /metrics.
func (s *Server) Metrics() (string, error) { return get("http://" + s.MetricsAddress + "/metrics") }

// Metric sums the counters or gauges of that name that have all the NAME=VALUE labels.
func (s *Server) Metric(name string, labels ...string) (sum float64, err error) {
	text, err := s.Metrics()
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	for _, metric := range families[name].GetMetric() {
		matched := 0
		for _, label := range metric.GetLabel() {
			for _, wanted := range labels {
				if wanted == label.GetName()+"="+label.GetValue() {
					matched++
				}
			}
		}
		if matched == len(labels) {
			sum += metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
		}
	}
	return sum, err
}

func get(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}
