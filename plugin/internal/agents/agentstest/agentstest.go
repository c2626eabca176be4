// Package agentstest builds snapshots with running agents, for the tests of the packages that look at them.
package agentstest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Version is that of the chart in each snapshot.
const Version = "1.0.0"

// Agent describes a workload in namespace team1. Every field is optional.
// All but the first two are the inside of a YAML mapping.
type Agent struct {
	// Name and Kind default to "weather" and "Deployment".
	Name string
	Kind string

	Metadata    string
	Spec        string
	Status      string
	Labels      string
	Annotations string
	PodSpec     string
	// Ports defaults to one port, 8000.
	Ports string
}

// Manifest returns the workload as YAML.
func (a Agent) Manifest() string {
	apiVersion := map[string]string{"Job": "batch/v1", "Widget": "example.com/v1"}[a.Kind]
	return fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: team1, %s}, status: {%s},
		spec: {template: {metadata: {labels: {%s}, annotations: {%s}},
		spec: {containers: [{name: app, image: "app:1", ports: [%s]}], %s}}, %s}}`,
		cmp.Or(apiVersion, "apps/v1"), cmp.Or(a.Kind, "Deployment"), cmp.Or(a.Name, "weather"), a.Metadata, a.Status,
		cmp.Or(a.Labels, "kagenti.io/type: agent"), a.Annotations,
		cmp.Or(a.Ports, "{containerPort: 8000}"), a.PodSpec, a.Spec)
}

// Webhook returns the chart's webhook configuration, with more fields for its webhook.
func Webhook(fields string) string {
	return `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: kagenti},
	webhooks: [{name: inject.kagenti.io, clientConfig: {url: "https://127.0.0.1"}, sideEffects: None,
	admissionReviewVersions: [v1], rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}], ` + fields + `}]}`
}

// Cluster returns a snapshot in which each agent has one ready Pod, which was injected under that config.yaml.
func Cluster(t *testing.T, config string, described ...Agent) *cluster.Snapshot {
	t.Helper()
	var documents []string
	for _, agent := range described {
		documents = append(documents, agent.Manifest())
	}
	return Running(t, config, documents...)
}

// Files returns the snapshot of YAML documents, applied in namespace team1.
func Files(t *testing.T, documents ...string) *cluster.Snapshot {
	t.Helper()
	var input manifests.Input
	for _, document := range documents {
		input.Add("test.yaml", []byte(strings.ReplaceAll(document, "\t", " ")))
	}
	require.Empty(t, input.Problems)
	s := cluster.FromManifests(input.Objects, "team1")
	require.Empty(t, s.Problems)
	return s
}

// Running is Cluster for any YAML documents.
func Running(t *testing.T, config string, documents ...string) *cluster.Snapshot {
	t.Helper()
	selector := Webhook("namespaceSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}")
	s := Files(t, append([]string{selector}, documents...)...)
	s.Live = true
	s.Install = &cluster.Install{Version: Version, Webhook: s.Webhooks[0]}
	Configure(t, s, config, "")
	for _, workload := range s.Workloads {
		s.Pods = append(s.Pods, NewPod(t, s, workload))
	}
	return s
}

// Configure changes what new Pods get. Both texts are the inside of a YAML mapping.
func Configure(t *testing.T, s *cluster.Snapshot, configFile, gatesFile string) {
	t.Helper()
	parsedConfig, err := config.Parse([]byte("{" + configFile + "}"))
	require.NoError(t, err)
	parsedGates, err := config.ParseGates([]byte("{" + gatesFile + "}"))
	require.NoError(t, err)
	s.Config = parsedConfig
	s.Gates = parsedGates
}

// SetAuth gives Deployment weather an AgentRuntime with the inside of that spec.auth, or none if it is empty.
func SetAuth(t *testing.T, s *cluster.Snapshot, auth string) {
	t.Helper()
	var input manifests.Input
	if auth != "" {
		input.Add("runtime.yaml", []byte(`{apiVersion: agent.kagenti.dev/v1alpha1, kind: AgentRuntime, metadata: {name: r, namespace: team1},
			spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: weather}, auth: {`+auth+`}}}`))
	}
	require.Empty(t, input.Problems)
	s.Runtimes = workloads.RuntimesFrom(input.Objects)
}

// WithAuth returns a Cluster with the default agent, whose Pod started under one spec.auth, and now has another.
func WithAuth(t *testing.T, config, before, now string) *cluster.Snapshot {
	t.Helper()
	s := Cluster(t, config, Agent{})
	SetAuth(t, s, before)
	s.Pods[0] = NewPod(t, s, s.Workloads[0])
	SetAuth(t, s, now)
	return s
}

// NewPod returns a ready Pod of the workload, as the snapshot's engine admits it.
func NewPod(t *testing.T, s *cluster.Snapshot, workload *workloads.Workload) *corev1.Pod {
	t.Helper()
	admission, err := agents.New(s, "").AdmitWorkload(workload)
	require.NoError(t, err)
	_, pod, err := admission.Admitted()
	require.NoError(t, err)

	pod.Name = workload.Name + "-0"
	pod.OwnerReferences = []metav1.OwnerReference{*workload.Chain().Controller}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return pod
}

// AddChild adds an injected Pod named "child" whose controller is that Pod. It has another port than the template.
func AddChild(t *testing.T, s *cluster.Snapshot, parent *corev1.Pod) {
	t.Helper()
	reference := metav1.NewControllerRef(parent, corev1.SchemeGroupVersion.WithKind("Pod"))
	parentKey := workloads.Key{Namespace: parent.Namespace, Link: workloads.LinkTo(reference)}
	s.Owners[parentKey] = metav1.GetControllerOf(parent)

	admission, err := agents.New(s, "").AdmitPod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       parent.Namespace,
			Name:            "child",
			Labels:          parent.Labels,
			OwnerReferences: []metav1.OwnerReference{*reference},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "worker", Image: "worker:1", Ports: []corev1.ContainerPort{{ContainerPort: 7337}}},
		}},
	})
	require.NoError(t, err)
	_, child, err := admission.Admitted()
	require.NoError(t, err)
	s.Pods = append(s.Pods, child)
}

// LoseKeys gives the Pod the status that it has when its built-in proxy started at that time, and has no signing keys.
func LoseKeys(pod *corev1.Pod, started time.Time) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(started)}}
	pod.Status.Conditions = nil
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: names.ProxyContainer, Started: new(true), State: running}}
}

// MakeClassic replaces the Pod's sidecars with those of the classic profile, as far as the engine looks at them.
func MakeClassic(pod *corev1.Pod) {
	pod.Annotations = map[string]string{
		names.StatusAnnotation: `{"version":1,"sidecars":["proxy-init","envoy-proxy"],"workload":"Deployment/weather","revision":"aa0a23d9f56f"}`,
	}
	pod.Spec.Volumes = []corev1.Volume{{Name: "envoy-config"}, {Name: "shared-data"}}
	pod.Spec.InitContainers = []corev1.Container{
		{Name: "proxy-init", Env: []corev1.EnvVar{{Name: "PROXY_PORT", Value: "15123"}, {Name: "PROXY_UID", Value: "1337"}}},
		{
			Name:          "envoy-proxy",
			RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
			Env:           []corev1.EnvVar{{Name: "CLIENT_ID_FILE", Value: "/shared/client-id.txt"}},
			VolumeMounts:  []corev1.VolumeMount{{Name: "envoy-config"}, {Name: "shared-data"}},
		},
	}
}

// HealthyStatus is that of the Pod's built-in proxy when it has keys and has accepted a token, and its app answers.
func HealthyStatus(pod *corev1.Pod) *proxyconfig.Status {
	exposure := sidecar.ExposureOf(pod)
	status := &proxyconfig.Status{
		Version:   Version,
		Ready:     true,
		Issuer:    cmp.Or(exposure.Builtin.Issuer.URL, "https://kubernetes.default.svc"),
		Audiences: exposure.Builtin.Audiences,
		Keys:      1,
		Tokens:    proxyconfig.TokenStatus{Valid: 1},
	}
	for _, port := range exposure.ProtectedPorts {
		status.Ports = append(status.Ports, proxyconfig.PortStatus{Port: port, Answers: true})
		status.App = &status.Ports[0]
	}
	return status
}

// Prober answers as healthy Pods do. Each function, unless it is nil, may then change an answer without a token, or a status.
func Prober(t *testing.T, editAnswer func(*cluster.Probe), editStatus func(*corev1.Pod, *proxyconfig.Status)) *agents.Prober {
	answer := func(probe *cluster.Probe) {
		if probe.Path == "" {
			probe.StatusCode = http.StatusUnauthorized
			probe.Challenge = proxyconfig.Challenge
			if editAnswer != nil {
				editAnswer(probe)
			}
			return
		}
		status := HealthyStatus(probe.Pod)
		if editStatus != nil {
			editStatus(probe.Pod, status)
		}
		probe.StatusCode = http.StatusOK
		var err error
		probe.Body, err = json.Marshal(status)
		require.NoError(t, err)
	}
	return &agents.Prober{MaxPods: 100, Send: func(probes []*cluster.Probe) error {
		for _, probe := range probes {
			answer(probe)
		}
		return nil
	}}
}
