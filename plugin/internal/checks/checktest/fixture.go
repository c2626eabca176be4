package checktest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
)

const (
	PluginVersion = "1.0.0"
	// AgentNamespace has everything that the sidecars need, unless a test takes something away.
	AgentNamespace = "team1"

	OurRelease = "release kagenti/prod"
	Weather    = "Deployment team1/weather"
	// HookA and hookB are how findings name mutating("a") and mutating("b").
	HookA = "MutatingWebhookConfiguration a/hook"
	HookB = "MutatingWebhookConfiguration b/hook"

	FailsOpen = "failurePolicy: Ignore"
	NoRules   = "rules: []"
)

var Now = time.Date(2030, time.June, 1, 0, 0, 0, 0, time.UTC)

// Fixture describes a snapshot: the objects to read, and the edits to make afterwards.
type Fixture struct {
	T       *testing.T
	offline bool
	objects []string
	edits   []func(*cluster.Snapshot)
}

// Option adds one fact to a fixture.
type Option func(*Fixture)

// NewSnapshot builds what a Reader would see in a healthy cluster without the chart, changed by the options.
func NewSnapshot(t *testing.T, options ...Option) *cluster.Snapshot {
	f := &Fixture{T: t}
	for _, apply := range options {
		apply(f)
	}
	var in manifests.Input
	for _, object := range f.objects {
		in.Add("test.yaml", []byte(object))
	}
	require.Empty(t, in.Problems)

	s := cluster.FromManifests(in.Objects, "default")
	require.Empty(t, s.Problems)
	s.Now = Now
	if !f.offline {
		addClusterState(t, s)
	}
	for _, edit := range f.edits {
		edit(s)
	}
	return s
}

// addClusterState fills in what only a cluster has.
func addClusterState(t *testing.T, s *cluster.Snapshot) {
	s.Live = true
	for _, w := range slices.Concat(s.Webhooks, s.Extensions) {
		w.Subject.Position = finding.Position{}
	}
	s.DryRunsWanted = true
	s.ServerVersion = "v1.34.0"
	s.Config, s.Gates = ParseConfig(t, "{}", "{}")
	s.Drivers = sets.New("csi.spiffe.io")
	s.ConfigMaps = map[types.NamespacedName]map[string]string{
		InAgentNamespace("authbridge-config"): KeycloakSettings("https://keycloak.example/realms/a"),
	}
	s.SecretKeys = map[types.NamespacedName]sets.Set[string]{}
	for _, name := range []string{"default", "kube-system", "kube-node-lease", AgentNamespace} {
		if s.Namespaces[name] == nil {
			s.Namespaces[name] = labels.Set{corev1.LabelMetadataName: name}
		}
	}
	s.Targets = map[workloads.Key]*workloads.Workload{}
	for _, workload := range s.Workloads {
		s.Targets[workload.Key] = workload
	}
	s.Workloads = slices.DeleteFunc(s.Workloads, func(workload *workloads.Workload) bool {
		return !workloads.IsAgentOrTool(workload.Pod.Labels) && !s.RequiresAuth(workload.Pod.Annotations)
	})
}

func ParseConfig(t *testing.T, configYAML, gatesYAML string) (*config.Config, *config.Gates) {
	parsed, err := config.Parse([]byte(configYAML))
	require.NoError(t, err)
	gates, err := config.ParseGates([]byte(gatesYAML))
	require.NoError(t, err)
	return parsed, gates
}

func InAgentNamespace(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: AgentNamespace, Name: name}
}

// Offline makes the snapshot one of manifests.
func Offline(f *Fixture) {
	f.offline = true
}

func Object(format string, args ...any) Option {
	return func(f *Fixture) { f.objects = append(f.objects, fmt.Sprintf(format, args...)) }
}

func Edit(change func(*cluster.Snapshot)) Option {
	return func(f *Fixture) { f.edits = append(f.edits, change) }
}

func Unread(source cluster.Source) Option {
	return Edit(func(s *cluster.Snapshot) { s.Unread[source] = errors.New("no answer") })
}

// ServerConfig sets the server's config.yaml and feature-gates.yaml.
func ServerConfig(config, gates string) Option {
	return func(f *Fixture) {
		Edit(func(s *cluster.Snapshot) { s.Config, s.Gates = ParseConfig(f.T, config, gates) })(f)
	}
}

func FeatureGates(gates string) Option {
	return ServerConfig("{}", gates)
}

func Namespace(name, namespaceLabels string) Option {
	return Object("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}}}", name, namespaceLabels)
}

// Mutating adds a configuration with one sound webhook, which fails closed on all Pods and is served by
// Service NAME/server. Each override is a line of YAML that replaces one of the webhook's fields.
func Mutating(name string, overrides ...string) Option {
	return Configuration(webhooks.MutatingKind, name, overrides...)
}

func Configuration(kind, name string, overrides ...string) Option {
	defaults := []string{
		"name: hook",
		"admissionReviewVersions: [v1]",
		"sideEffects: None",
		"clientConfig: {service: {name: server, namespace: " + name + "}}",
		Rule("", "pods"),
	}
	byKey := map[string]string{}
	for _, field := range slices.Concat(defaults, overrides) {
		key, _, _ := strings.Cut(field, ":")
		byKey[key] = field
	}
	webhook := strings.Join(slices.Sorted(maps.Values(byKey)), ", ")
	return Object("{apiVersion: %s/v1, kind: %s, metadata: {name: %s}, webhooks: [{%s}]}",
		webhooks.Group, kind, name, webhook)
}

// Rule is an override for mutating.
func Rule(group, resource string) string {
	return fmt.Sprintf("rules: [{apiGroups: [%q], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [%q]}]",
		group, resource)
}

// OptIn is an override for mutating, by which a selector requires a label.
func OptIn(selector, label string) string {
	return fmt.Sprintf(`%s: {matchLabels: {%s: "true"}}`, selector, label)
}

// OptOut is an override for mutating, by which a selector excludes the values of a label.
func OptOut(selector, label, excluded string) string {
	return fmt.Sprintf("%s: {matchExpressions: [{key: %s, operator: NotIn, values: [%s]}]}", selector, label, excluded)
}

// Annotated annotates the configuration of the first webhook.
func Annotated(key, value string) Option {
	return Edit(func(s *cluster.Snapshot) {
		s.Webhooks[0].Configuration.SetAnnotations(map[string]string{key: value})
	})
}

// Service adds the Service of mutating(name).
func Service(name, spec string) Option {
	return Object("{apiVersion: v1, kind: Service, metadata: {name: server, namespace: %s}, spec: {%s}}", name, spec)
}

// Server adds the Service of mutating(name), and a workload behind it.
func Server(name, kind string, replicas int) Option {
	return func(f *Fixture) {
		Service(name, "selector: {app: server}, ports: [{port: 443, targetPort: https}]")(f)
		Object(`{apiVersion: apps/v1, kind: %s, metadata: {name: server, namespace: %s}, spec: {replicas: %d,
			template: {metadata: {labels: {app: server}},
			spec: {containers: [{name: server, ports: [{name: https, containerPort: 9443}]}]}}}}`,
			kind, name, replicas)(f)
	}
}

// Installed adds a healthy release of the chart. The overrides change its webhook, as for mutating.
func Installed(overrides ...string) Option {
	return func(f *Fixture) {
		Mutating("kagenti", append([]string{"name: " + cluster.InjectorName}, overrides...)...)(f)
		Edit(addInstall)(f)
	}
}

func addInstall(s *cluster.Snapshot) {
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kagenti", Name: "server"},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(2))},
		Status:     appsv1.DeploymentStatus{ReadyReplicas: 2, UpdatedReplicas: 2},
	}
	deployment.Spec.Template.Spec.ServiceAccountName = "server"
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Args: []string{"--fallback-config-path=/config.yaml"}}}
	s.Install = &cluster.Install{Name: "prod", Namespace: "kagenti", Version: PluginVersion, Deployment: deployment}
	for _, w := range s.Webhooks {
		if w.Configuration.GetName() == "kagenti" && w.Name != cluster.RossoctlInjectorName {
			s.Install.Webhook = w
		}
	}
}

func EditInstall(change func(*cluster.Install)) Option {
	return Edit(func(s *cluster.Snapshot) { change(s.Install) })
}

var (
	NotInstalled      = Edit(func(s *cluster.Snapshot) { s.Install = nil })
	WithoutWebhook    = EditInstall(func(install *cluster.Install) { install.Webhook = nil })
	WithoutDeployment = EditInstall(func(install *cluster.Install) { install.Deployment = nil })
	OlderChart        = EditInstall(func(install *cluster.Install) { install.Version = "0.9.0" })
	// BeforeFallback is a server of 0.2.0 or earlier.
	BeforeFallback = EditInstall(func(install *cluster.Install) {
		install.Deployment.Spec.Template.Spec.Containers[0].Args = nil
	})

	// FutureAgents labels a namespace that has no agents and none of the sidecars' ConfigMaps.
	FutureAgents = Namespace("team2", `kagenti-enabled: "true"`)
)

// AgentSpec describes an agent's Deployment. All fields are optional, and all but the first two are YAML.
type AgentSpec struct {
	Name        string
	Namespace   string
	Labels      string
	Annotations string
	PodSpec     string
}

// AgentDeployment adds an agent, by default Deployment team1/weather that draws no warning.
func AgentDeployment(spec AgentSpec) Option {
	return Object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: %s},
		spec: {template: {metadata: {labels: {kagenti.io/type: agent, %s}, annotations: {%s}},
		spec: {serviceAccountName: agent, containers: [{name: app, image: app, ports: [{containerPort: 8000}]}], %s}}}}`,
		cmp.Or(spec.Name, "weather"), cmp.Or(spec.Namespace, AgentNamespace), spec.Labels,
		spec.Annotations, spec.PodSpec)
}

var (
	WeatherAgent   = AgentDeployment(AgentSpec{})
	OptedOutAgent  = AgentDeployment(AgentSpec{Labels: "kagenti.io/inject: disabled"})
	ProxylessAgent = AgentDeployment(AgentSpec{Labels: `kagenti.io/envoy-proxy-inject: "false"`})
)

// AgentRuntime adds an AgentRuntime that was created in that year.
func AgentRuntime(name string, year int, spec string) Option {
	return Object(`{apiVersion: agent.kagenti.dev/v1alpha1, kind: AgentRuntime,
		metadata: {name: %s, namespace: team1, creationTimestamp: "%d-01-01T00:00:00Z"}, spec: {%s}}`, name, year, spec)
}

const TargetsWeather = "targetRef: {apiVersion: apps/v1, kind: Deployment, name: weather}"

// ConfigMap replaces one of the ConfigMaps in the agent namespace. Nil data deletes it.
func ConfigMap(name string, data map[string]string) Option {
	return Edit(func(s *cluster.Snapshot) {
		s.ConfigMaps[InAgentNamespace(name)] = data
		if data == nil {
			delete(s.ConfigMaps, InAgentNamespace(name))
		}
	})
}

// Injected returns the Pod as the engine admits it.
func Injected(t *testing.T, s *cluster.Snapshot, pod *corev1.Pod) *corev1.Pod {
	admission, err := agents.New(s, "").AdmitPod(pod)
	require.NoError(t, err)
	_, admitted, err := admission.Admitted()
	require.NoError(t, err)
	return admitted
}

// KeycloakSettings returns the data of the platform's ConfigMap.
func KeycloakSettings(issuer string) map[string]string {
	return map[string]string{"ISSUER": issuer, "KEYCLOAK_URL": "https://keycloak.example", "KEYCLOAK_REALM": "a"}
}

// IstioSidecar is a container for RunningPod.
var IstioSidecar = corev1.Container{Name: "istio-proxy", Env: []corev1.EnvVar{{Name: "PILOT_CERT_PROVIDER", Value: "istiod"}}}

// RunningPod gives the first webhook, which must have a Server, a ready Pod with one more container.
func RunningPod(added corev1.Container, annotations map[string]string) Option {
	return Edit(func(s *cluster.Snapshot) {
		backend := s.Webhooks[0].Backend
		pod := backend.Workloads[0].Pod.DeepCopy()
		pod.Annotations = annotations
		pod.Spec.Containers = append(pod.Spec.Containers, added)
		backend.Ready = append(backend.Ready, cluster.Endpoint{Pod: "server-1", Ports: map[string]int32{"": 9443}, Running: pod})
	})
}
