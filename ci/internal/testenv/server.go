package testenv

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Server is bin/kagenti-webhook, run as a kubelet would run the chart's Deployment:
// with its arguments, its volumes and its ServiceAccount's token.
type Server struct {
	*Process
	*container
	Address        string
	HealthAddress  string
	MetricsAddress string

	program string
}

// StartServer runs one replica of a Deployment on the given address, and does not wait for it.
func (p *ControlPlane) StartServer(ctx context.Context, namespace, deployment, address string) (*Server, error) {
	return p.StartServerProgram(ctx, Path("bin", "kagenti-webhook"), namespace, deployment, address)
}

// StartServerProgram is StartServer with another build of the server.
func (p *ControlPlane) StartServerProgram(
	ctx context.Context, program, namespace, deployment, address string,
) (*Server, error) {
	stored, err := p.AppsV1().Deployments(namespace).Get(ctx, deployment, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	pod := corev1.Pod{ObjectMeta: stored.Spec.Template.ObjectMeta, Spec: stored.Spec.Template.Spec}
	pod.Namespace = namespace
	return p.startServerPod(ctx, program, pod, address)
}

// StartReplacement runs a replica from the same Pod template as another, as that one's ReplicaSet would
// after a drain. It does not wait for it.
func (p *ControlPlane) StartReplacement(ctx context.Context, replaced *Server) (*Server, error) {
	return p.startServerPod(ctx, replaced.program, replaced.pod, replaced.Address)
}

func (p *ControlPlane) startServerPod(
	ctx context.Context, program string, pod corev1.Pod, address string,
) (*Server, error) {
	c, err := p.newContainer(ctx, pod, pod.Spec.Containers[0])
	if err != nil {
		return nil, err
	}
	server := &Server{
		container:      c,
		Address:        address,
		HealthAddress:  FreeAddress(),
		MetricsAddress: FreeAddress(),
		program:        program,
	}

	kubeconfig := server.File("kubeconfig")
	if err := p.WriteKubeconfigFor(ctx, pod.Namespace, pod.Spec.ServiceAccountName, kubeconfig); err != nil {
		return nil, err
	}

	args := []string{"--kubeconfig=" + kubeconfig}
	for _, arg := range c.spec.Args {
		args = append(args, server.localArg(c.env.expand(arg)))
	}
	server.Process, err = p.Start(filepath.Base(c.rootDir), program, args...)
	return server, err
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
	return s.checkReadiness(s.HealthAddress)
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

// Metrics returns the text of /metrics.
func (s *Server) Metrics() (string, error) {
	return httpGet("http://" + s.MetricsAddress + "/metrics")
}

// Metric sums the counters or gauges of that name that have all the NAME=VALUE labels.
func (s *Server) Metric(name string, labels ...string) (float64, error) {
	text, err := s.Metrics()
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		return 0, err
	}

	var sum float64
	for _, series := range families[name].GetMetric() {
		seriesLabels := sets.New[string]()
		for _, label := range series.GetLabel() {
			seriesLabels.Insert(label.GetName() + "=" + label.GetValue())
		}
		if seriesLabels.HasAll(labels...) {
			// A series is one or the other, and the getter of the other returns 0.
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
		}
	}
	return sum, nil
}
