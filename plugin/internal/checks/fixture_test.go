package checks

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
	pluginVersion = "1.0.0"
	// agentNamespace has everything that the sidecars need, unless a test takes something away.
	agentNamespace = "team1"

	ourRelease = "release kagenti/prod"
	weather    = "Deployment team1/weather"
	// hookA and hookB are how findings name mutating("a") and mutating("b").
	hookA = "MutatingWebhookConfiguration a/hook"
	hookB = "MutatingWebhookConfiguration b/hook"

	failsOpen = "failurePolicy: Ignore"
	noRules   = "rules: []"
)

var now = time.Date(2030, time.June, 1, 0, 0, 0, 0, time.UTC)

// fixture describes a snapshot: the objects to read, and the edits to make afterwards.
type fixture struct {
	t       *testing.T
	offline bool
	objects []string
	edits   []func(*cluster.Snapshot)
}

// option adds one fact to a fixture.
type option func(*fixture)

// newSnapshot builds what a Reader would see in a healthy cluster without the chart, changed by the options.
func newSnapshot(t *testing.T, options ...option) *cluster.Snapshot {
	f := &fixture{t: t}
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
	s.Now = now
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
	s.Config, s.Gates = parseConfig(t, "{}", "{}")
	s.Drivers = sets.New("csi.spiffe.io")
	s.ConfigMaps = map[types.NamespacedName]map[string]string{
		inAgentNamespace("authbridge-config"): keycloakSettings("https://keycloak.example/realms/a"),
	}
	s.SecretKeys = map[types.NamespacedName]sets.Set[string]{}
	for _, name := range []string{"default", "kube-system", "kube-node-lease", agentNamespace} {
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

func parseConfig(t *testing.T, configYAML, gatesYAML string) (*config.Config, *config.Gates) {
	parsed, err := config.Parse([]byte(configYAML))
	require.NoError(t, err)
	gates, err := config.ParseGates([]byte(gatesYAML))
	require.NoError(t, err)
	return parsed, gates
}

func inAgentNamespace(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: agentNamespace, Name: name}
}

// offline makes the snapshot one of manifests.
func offline(f *fixture) {
	f.offline = true
}

func object(format string, args ...any) option {
	return func(f *fixture) { f.objects = append(f.objects, fmt.Sprintf(format, args...)) }
}

func edit(change func(*cluster.Snapshot)) option {
	return func(f *fixture) { f.edits = append(f.edits, change) }
}

func unread(source cluster.Source) option {
	return edit(func(s *cluster.Snapshot) { s.Unread[source] = errors.New("no answer") })
}

// serverConfig sets the server's config.yaml and feature-gates.yaml.
func serverConfig(config, gates string) option {
	return func(f *fixture) {
		edit(func(s *cluster.Snapshot) { s.Config, s.Gates = parseConfig(f.t, config, gates) })(f)
	}
}

func featureGates(gates string) option {
	return serverConfig("{}", gates)
}

func namespace(name, namespaceLabels string) option {
	return object("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}}}", name, namespaceLabels)
}

// mutating adds a configuration with one sound webhook, which fails closed on all Pods and is served by
// Service NAME/server. Each override is a line of YAML that replaces one of the webhook's fields.
func mutating(name string, overrides ...string) option {
	return configuration(webhooks.MutatingKind, name, overrides...)
}

func configuration(kind, name string, overrides ...string) option {
	defaults := []string{
		"name: hook",
		"admissionReviewVersions: [v1]",
		"sideEffects: None",
		"clientConfig: {service: {name: server, namespace: " + name + "}}",
		rule("", "pods"),
	}
	byKey := map[string]string{}
	for _, field := range slices.Concat(defaults, overrides) {
		key, _, _ := strings.Cut(field, ":")
		byKey[key] = field
	}
	webhook := strings.Join(slices.Sorted(maps.Values(byKey)), ", ")
	return object("{apiVersion: %s/v1, kind: %s, metadata: {name: %s}, webhooks: [{%s}]}",
		webhooks.Group, kind, name, webhook)
}

// rule is an override for mutating.
func rule(group, resource string) string {
	return fmt.Sprintf("rules: [{apiGroups: [%q], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [%q]}]",
		group, resource)
}

// optIn is an override for mutating, by which a selector requires a label.
func optIn(selector, label string) string {
	return fmt.Sprintf(`%s: {matchLabels: {%s: "true"}}`, selector, label)
}

// optOut is an override for mutating, by which a selector excludes the values of a label.
func optOut(selector, label, excluded string) string {
	return fmt.Sprintf("%s: {matchExpressions: [{key: %s, operator: NotIn, values: [%s]}]}", selector, label, excluded)
}

// annotated annotates the configuration of the first webhook.
func annotated(key, value string) option {
	return edit(func(s *cluster.Snapshot) {
		s.Webhooks[0].Configuration.SetAnnotations(map[string]string{key: value})
	})
}

// service adds the Service of mutating(name).
func service(name, spec string) option {
	return object("{apiVersion: v1, kind: Service, metadata: {name: server, namespace: %s}, spec: {%s}}", name, spec)
}

// server adds the Service of mutating(name), and a workload behind it.
func server(name, kind string, replicas int) option {
	return func(f *fixture) {
		service(name, "selector: {app: server}, ports: [{port: 443, targetPort: https}]")(f)
		object(`{apiVersion: apps/v1, kind: %s, metadata: {name: server, namespace: %s}, spec: {replicas: %d,
			template: {metadata: {labels: {app: server}},
			spec: {containers: [{name: server, ports: [{name: https, containerPort: 9443}]}]}}}}`,
			kind, name, replicas)(f)
	}
}

// installed adds a healthy release of the chart. The overrides change its webhook, as for mutating.
func installed(overrides ...string) option {
	return func(f *fixture) {
		mutating("kagenti", append([]string{"name: " + cluster.InjectorName}, overrides...)...)(f)
		edit(addInstall)(f)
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
	s.Install = &cluster.Install{Name: "prod", Namespace: "kagenti", Version: pluginVersion, Deployment: deployment}
	for _, w := range s.Webhooks {
		if w.Configuration.GetName() == "kagenti" && w.Name != cluster.RossoctlInjectorName {
			s.Install.Webhook = w
		}
	}
}

func editInstall(change func(*cluster.Install)) option {
	return edit(func(s *cluster.Snapshot) { change(s.Install) })
}

var (
	notInstalled      = edit(func(s *cluster.Snapshot) { s.Install = nil })
	withoutWebhook    = editInstall(func(install *cluster.Install) { install.Webhook = nil })
	withoutDeployment = editInstall(func(install *cluster.Install) { install.Deployment = nil })
	olderChart        = editInstall(func(install *cluster.Install) { install.Version = "0.9.0" })
	// beforeFallback is a server of 0.2.0 or earlier.
	beforeFallback = editInstall(func(install *cluster.Install) {
		install.Deployment.Spec.Template.Spec.Containers[0].Args = nil
	})

	// futureAgents labels a namespace that has no agents and none of the sidecars' ConfigMaps.
	futureAgents = namespace("team2", `kagenti-enabled: "true"`)
)

// agentSpec describes an agent's Deployment. All fields are optional, and all but the first two are YAML.
type agentSpec struct {
	name        string
	namespace   string
	labels      string
	annotations string
	podSpec     string
}

// agentDeployment adds an agent, by default Deployment team1/weather that draws no warning.
func agentDeployment(spec agentSpec) option {
	return object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: %s},
		spec: {template: {metadata: {labels: {kagenti.io/type: agent, %s}, annotations: {%s}},
		spec: {serviceAccountName: agent, containers: [{name: app, image: app, ports: [{containerPort: 8000}]}], %s}}}}`,
		cmp.Or(spec.name, "weather"), cmp.Or(spec.namespace, agentNamespace), spec.labels,
		spec.annotations, spec.podSpec)
}

var (
	weatherAgent   = agentDeployment(agentSpec{})
	optedOutAgent  = agentDeployment(agentSpec{labels: "kagenti.io/inject: disabled"})
	proxylessAgent = agentDeployment(agentSpec{labels: `kagenti.io/envoy-proxy-inject: "false"`})
)

// agentRuntime adds an AgentRuntime that was created in that year.
func agentRuntime(name string, year int, spec string) option {
	return object(`{apiVersion: agent.kagenti.dev/v1alpha1, kind: AgentRuntime,
		metadata: {name: %s, namespace: team1, creationTimestamp: "%d-01-01T00:00:00Z"}, spec: {%s}}`, name, year, spec)
}

const targetsWeather = "targetRef: {apiVersion: apps/v1, kind: Deployment, name: weather}"

// configMap replaces one of the ConfigMaps in the agent namespace. Nil data deletes it.
func configMap(name string, data map[string]string) option {
	return edit(func(s *cluster.Snapshot) {
		s.ConfigMaps[inAgentNamespace(name)] = data
		if data == nil {
			delete(s.ConfigMaps, inAgentNamespace(name))
		}
	})
}

// injected returns the Pod as the engine admits it.
func injected(t *testing.T, s *cluster.Snapshot, pod *corev1.Pod) *corev1.Pod {
	admission, err := agents.New(s, "").AdmitPod(pod)
	require.NoError(t, err)
	_, admitted, err := admission.Admitted()
	require.NoError(t, err)
	return admitted
}

// keycloakSettings returns the data of the platform's ConfigMap.
func keycloakSettings(issuer string) map[string]string {
	return map[string]string{"ISSUER": issuer, "KEYCLOAK_URL": "https://keycloak.example", "KEYCLOAK_REALM": "a"}
}
