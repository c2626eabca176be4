package agents_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

func onlyAgent(t *testing.T, s *cluster.Snapshot) *agents.Agent {
	t.Helper()
	agents := agents.New(s, agentstest.Version).All()
	require.Len(t, agents, 1)
	require.NoError(t, agents[0].Err)
	return agents[0]
}

func changeTexts(a *agents.Agent) []string {
	var texts []string
	for _, change := range a.Changes() {
		texts = append(texts, change.String())
	}
	return texts
}

const unusedMirrorRule = "mirror: {rules: [{from: unused.example, to: mirror.example}]}"

const (
	proxySidecar = "profile: proxy-sidecar"
	withSPIRE    = proxySidecar + ", auth: {mtls: permissive}"
	withIssuer   = "auth: {issuer: 'https://issuer.example/realms/agents'}"
)

func addon(fields string) string {
	return "addons: [{name: tools, selector: {}, " + fields + "}]"
}

type changeCase struct {
	name   string
	before string
	after  string
	want   []string
	// needsTemplate marks a change that a Pod alone does not show in full.
	needsTemplate bool
}

var changeCases = []changeCase{
	{name: "nothing"},
	{name: "a mirror rule that it does not use", after: unusedMirrorRule},
	{name: "an override that changes nothing", after: "overrides: [{name: a, namespaces: [team1], profile: builtin}]"},
	{
		name:   "the chart's image",
		before: "chartImage: 'own:1'",
		after:  "chartImage: 'own:2'",
		want:   []string{"authbridge-proxy image: own:1 -> own:2", "proxy-init image: own:1 -> own:2"},
	},
	{
		name:   "upstream's image",
		before: proxySidecar + ", images: {authbridgeProxy: 'proxy:1'}",
		after:  proxySidecar + ", images: {authbridgeProxy: 'proxy:2'}",
		want:   []string{"authbridge-proxy image: proxy:1 -> proxy:2"},
	},
	{name: "an image that the profile does not use", after: "images: {authbridgeProxy: 'proxy:2'}"},
	{name: "a pull Secret", after: "images: {pullSecrets: [pull]}", want: []string{"pull Secret pull: none -> used"}},
	{name: "an issuer", after: withIssuer, want: []string{"proxy configuration issuer: the cluster -> https://issuer.example/realms/agents"}},
	{
		name:   "an open path that goes",
		before: "auth: {openPaths: [/healthz]}",
		after:  "auth: {openPaths: []}",
		want:   []string{"proxy configuration openPaths: /healthz -> none"},
	},
	{
		name:  "the profile, and with it the issuer",
		after: proxySidecar,
		want:  []string{"profile: builtin -> proxy-sidecar", "proxy configuration issuer: the cluster -> another issuer"},
	},
	{
		name:  "a limit that goes",
		after: "resources: {authbridgeProxy: {limits: {cpu: null}}}",
		want:  []string{"authbridge-proxy cpu limit: 200m -> none"},
	},
	{
		name:   "an exclusion that goes",
		before: "proxy: {inboundPortsExclude: [9000]}",
		want:   []string{"proxy-init env EXCLUDED_PORTS: 9000 -> none"},
	},
	{
		name:   "a variable of the app",
		before: "spiffe: {trustDomain: old}",
		after:  "spiffe: {trustDomain: new}",
		want:   []string{"app env SPIFFE_TRUST_DOMAIN: old -> new"},
	},
	{name: "a variable that goes", before: "spiffe: {trustDomain: old}", want: []string{"app env SPIFFE_TRUST_DOMAIN: old -> none"}},
	{
		name:   "a new ServiceAccount",
		before: withSPIRE,
		after:  withSPIRE + ", identity: {createServiceAccounts: true}",
		want:   []string{"ServiceAccount: default -> weather"},
	},
	{
		name:          "the end of that ServiceAccount",
		before:        withSPIRE + ", identity: {createServiceAccounts: true}",
		after:         withSPIRE,
		want:          []string{"ServiceAccount: weather -> default"},
		needsTemplate: true,
	},
	{
		name:   "the proxy's file",
		before: proxySidecar + ", proxy: {capture: port}",
		after:  proxySidecar + ", proxy: {capture: port, port: 7000}",
		want:   []string{"proxy configuration listener.forward_proxy_addr: 127.0.0.1:15123 -> 127.0.0.1:7000"},
	},
	{name: "a new add-on", after: addon("sidecars: [{name: a, image: a}]"), want: []string{"add-ons: none -> tools"}},
	{
		name:          "an add-on's arguments",
		before:        addon("sidecars: [{name: a, image: a, args: [old]}]"),
		after:         addon("sidecars: [{name: a, image: a, args: [new]}]"),
		want:          []string{"a args: old -> new"},
		needsTemplate: true,
	},
	{
		name:          "a variable that an add-on drops",
		before:        addon("env: [{name: A, value: a}, {name: B, value: b}]"),
		after:         addon("env: [{name: A, value: a}]"),
		want:          []string{"app env B: b -> none"},
		needsTemplate: true,
	},
	{
		name:          "an argument that an add-on drops",
		before:        addon("sidecars: [{name: a, image: a, args: [old]}]"),
		after:         addon("sidecars: [{name: a, image: a}]"),
		want:          []string{"a args: old -> none"},
		needsTemplate: true,
	},
}

func TestChanges(t *testing.T) {
	for _, test := range changeCases {
		t.Run(test.name, func(t *testing.T) {
			s := agentstest.Cluster(t, test.before, agentstest.Agent{})
			agentstest.Configure(t, s, test.after, "")
			a := onlyAgent(t, s)
			assert.Equal(t, test.want, changeTexts(a))
			assert.Len(t, a.Stale(), min(len(test.want), 1))

			s.Pods[0] = agentstest.NewPod(t, s, s.Workloads[0])
			assert.Empty(t, onlyAgent(t, s).Stale(), "after a restart")
		})
	}
}

func TestChangesOfAWorkloadWhoseTemplateIsNotRead(t *testing.T) {
	for _, test := range changeCases {
		t.Run(test.name, func(t *testing.T) {
			s := agentstest.Cluster(t, test.before, agentstest.Agent{Kind: "Widget"})
			agentstest.Configure(t, s, test.after, "")
			s.Workloads = nil
			a := onlyAgent(t, s)
			if !test.needsTemplate {
				assert.Equal(t, test.want, changeTexts(a))
			} else if strings.Contains(test.name, "add-on") {
				assert.Len(t, a.Stale(), 1)
			}
		})
	}
}

func TestTheEditsOfOtherWebhooksOutdateNothing(t *testing.T) {
	for _, after := range []string{"", unusedMirrorRule} {
		s := agentstest.Cluster(t, "", agentstest.Agent{})
		agentstest.Configure(t, s, after, "")
		spec := &s.Pods[0].Spec
		spec.Containers = append(spec.Containers, corev1.Container{Name: "mesh", Image: "mesh"})
		for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range containers {
				containers[i].Env = append(containers[i].Env, corev1.EnvVar{Name: "CLOUD_ROLE", Value: "a"})
			}
		}
		assert.Empty(t, changeTexts(onlyAgent(t, s)))
	}
}

func TestASettingThatAnotherWebhookGivesEachPodOutdatesNothing(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{Annotations: "kagenti.io/keycloak-client-credentials-secret-name: credentials"})
	s.Workloads = agentstest.Cluster(t, "", agentstest.Agent{}).Workloads
	assert.Empty(t, changeTexts(onlyAgent(t, s)))
}

func TestAnImageThatWasChangedInThePod(t *testing.T) {
	tests := map[string][]string{
		"mirror.example/proxy:1":      nil,
		"proxy:1@sha256:0123456789ab": nil,
		"other:1":                     {"authbridge-proxy image: other:1 -> proxy:1"},
		"proxy:11":                    {"authbridge-proxy image: proxy:11 -> proxy:1"},
	}
	for image, want := range tests {
		s := agentstest.Cluster(t, "images: {proxy: 'proxy:1'}", agentstest.Agent{})
		sidecar.ExposureOf(s.Pods[0]).Proxy.Image = image
		assert.Equal(t, want, changeTexts(onlyAgent(t, s)), image)
	}
}

func TestSidecarsThatAreWrittenIntoTheTemplateAreNeverOutdated(t *testing.T) {
	s := agentstest.Cluster(t, "images: {proxy: 'proxy:1'}", agentstest.Agent{})
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&s.Pods[0].Spec)
	require.NoError(t, err)
	object := s.Workloads[0].Object
	require.NoError(t, unstructured.SetNestedMap(object.Object, spec, "spec", "template", "spec"))
	s.Workloads[0] = workloads.From(object, &s.Problems)
	s.Pods[0] = agentstest.NewPod(t, s, s.Workloads[0])

	agentstest.Configure(t, s, "images: {proxy: 'proxy:2'}", "")
	assert.Empty(t, onlyAgent(t, s).Stale())
}

func TestAPodWithoutItsSidecarsIsNotInjected(t *testing.T) {
	tests := map[string]func(*corev1.Pod){
		"it never had them":           func(pod *corev1.Pod) { pod.Spec.InitContainers, pod.Annotations = nil, nil },
		"a later webhook removed one": func(pod *corev1.Pod) { pod.Spec.InitContainers = pod.Spec.InitContainers[:1] },
	}
	for name, edit := range tests {
		t.Run(name, func(t *testing.T) {
			s := agentstest.Cluster(t, "", agentstest.Agent{})
			edit(s.Pods[0])
			a := onlyAgent(t, s)
			assert.Equal(t, []string{"weather-0"}, a.PodsIn(agents.NotInjected))
			assert.Equal(t, "none: pods-not-injected", a.Protection.String())
		})
	}
}

func TestNoRestartIsAdvisedThatWouldDoHarm(t *testing.T) {
	tests := []struct {
		name   string
		change func(*cluster.Snapshot)
		want   string
	}{
		{
			name:   "the webhook would refuse the Pod",
			change: func(s *cluster.Snapshot) { agentstest.Configure(t, s, "proxy: {port: 8000}", "") },
			want:   "do not restart it until its new Pod is admitted",
		},
		{
			name:   "Pod Security would",
			change: func(s *cluster.Snapshot) { s.Namespaces["team1"] = labels.Set{agents.EnforceLabel: "baseline"} },
			want:   "Pod Security rejects it",
		},
		{
			name:   "the webhook is not registered",
			change: func(s *cluster.Snapshot) { s.Install.Webhook, s.Webhooks = nil, nil },
			want:   "repair injection first",
		},
		{
			name:   "a gate is closed",
			change: func(s *cluster.Snapshot) { agentstest.Configure(t, s, "", "globalEnabled: false") },
			want:   "would take its proxy away",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := agentstest.Cluster(t, "", agentstest.Agent{})
			test.change(s)
			fix := onlyAgent(t, s).RestartFix([]string{"weather-0"})
			assert.Contains(t, fix.Advice, test.want)
			assert.Empty(t, fix.Command)
		})
	}
}

func TestADeploymentThatAnOperatorOwnsIsOneAgent(t *testing.T) {
	const owner = "ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: w, uid: u, controller: true}]"
	a := onlyAgent(t, agentstest.Cluster(t, "", agentstest.Agent{Metadata: owner}))
	assert.Equal(t, "Deployment/weather", a.String())
}

func TestAnotherCaptureChangesTheSidecars(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{})
	agentstest.Configure(t, s, "proxy: {capture: port}", "")
	assert.Contains(t, changeTexts(onlyAgent(t, s)), "sidecars: authbridge-proxy, proxy-init -> authbridge-proxy")
}

func TestAPodWithTheRedirectScriptIsOutdated(t *testing.T) {
	stored, err := os.ReadFile(filepath.Join("..", "..", "..", "server", "inject", "testdata", "earlier", "proxy-sidecar.yaml"))
	require.NoError(t, err)
	tests := map[string]string{
		"":                               "proxy configuration issuer: another issuer -> the cluster",
		withIssuer:                       "profile: proxy-sidecar -> builtin",
		withIssuer + ", " + proxySidecar: "proxy-init image: ghcr.io/rossoctl/cortex/proxy-init:v0.6.0 -> own:1",
	}
	for config, want := range tests {
		t.Run(want, func(t *testing.T) {
			s := agentstest.Cluster(t, "chartImage: 'own:1', "+config)
			pod := &corev1.Pod{}
			require.NoError(t, yaml.UnmarshalStrict(stored, pod))
			pod.Namespace = "team1"
			s.Pods = []*corev1.Pod{pod}

			a := onlyAgent(t, s)
			assert.Equal(t, []string{pod.Name}, a.PodsIn(agents.Outdated))
			assert.Contains(t, changeTexts(a), want)
			assert.Equal(t, "partial: dotted-paths-open, keys-never-refreshed", a.Protection.String())
			assert.Empty(t, a.LostWith(a.Next.Pod))
		})
	}
}

func TestAClassicPodIsOutdated(t *testing.T) {
	for _, hasTemplate := range []bool{true, false} {
		s := agentstest.Cluster(t, "", agentstest.Agent{})
		agentstest.MakeClassic(s.Pods[0])
		if !hasTemplate {
			s.Workloads = nil
		}
		a := onlyAgent(t, s)
		assert.Equal(t, []string{"weather-0"}, a.PodsIn(agents.Outdated))
		assert.Equal(t, []string{"profile: classic -> builtin", "proxy configuration issuer: another issuer -> the cluster"}, changeTexts(a))
		assert.Equal(t, "unknown: retired-sidecars", a.Protection.String())
		assert.Equal(t, "kubectl -n team1 rollout restart deployment/weather", a.RestartFix(a.Stale()).Command)
	}
}

func TestAClassicPodWithoutItsProxyIsUnprotected(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{})
	agentstest.MakeClassic(s.Pods[0])
	s.Pods[0].Spec.InitContainers = []corev1.Container{
		{Name: "kagenti-client-registration", VolumeMounts: []corev1.VolumeMount{{Name: "shared-data"}}},
	}
	assert.Equal(t, "none: pods-not-injected", onlyAgent(t, s).Protection.String())
}

func TestReplacingAClassicPodCanLoseProtection(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{})
	agentstest.MakeClassic(s.Pods[0])
	agentstest.Configure(t, s, "proxy: {capture: port}", "")
	a := onlyAgent(t, s)
	assert.Empty(t, a.LostWith(a.Next.Pod))

	twoPorts := a.Next.DeepCopy()
	app := &twoPorts.Spec.Containers[0]
	app.Ports = append(app.Ports, corev1.ContainerPort{ContainerPort: 9000})
	assert.Equal(t, "partial: port-unprotected (9000)", a.LostWith(twoPorts).String())
	assert.NotEmpty(t, a.LostWith(a.Unmodified), "a Pod with no proxy")
}

func TestATemplateWithClassicSidecarsIsRefused(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{})
	agentstest.MakeClassic(s.Pods[0])
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&s.Pods[0].Spec)
	require.NoError(t, err)
	object := s.Workloads[0].Object
	require.NoError(t, unstructured.SetNestedMap(object.Object, spec, "spec", "template", "spec"))
	s.Workloads[0] = workloads.From(object, &s.Problems)

	a := onlyAgent(t, s)
	assert.Equal(t, codes.RetiredSidecars, a.Reasons[0].Code)
	assert.Equal(t, []string{"weather-0"}, a.PodsIn(agents.Outdated))
	assert.Contains(t, a.RestartFix(a.Stale()).Advice, "do not restart it until its new Pod is admitted: "+a.Reasons[0].Cause)
}

func TestAPodThatAPodMadeIsNotComparedWithTheTemplate(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{})
	agentstest.AddChild(t, s, s.Pods[0])

	a := onlyAgent(t, s)
	assert.Len(t, a.Pods, 2)
	assert.Empty(t, a.Stale())
	assert.Equal(t, "Deployment/weather", workloads.StatusOf(s.Pods[1]).Workload)

	agentstest.Configure(t, s, "auth: {audience: all}", "")
	a = onlyAgent(t, s)
	assert.Equal(t, []string{"proxy configuration audiences: team1/weather -> all"}, changeTexts(a))
	assert.Equal(t, []string{"weather-0", "child"}, a.Stale())
	assert.Empty(t, a.RestartFix([]string{"child"}).Command, "nothing may create it again")
}
