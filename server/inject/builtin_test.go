package inject_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const (
	configVariable = "KAGENTI_PROXY_CONFIG"
	appVariable    = "KAGENTI_PROXY_APP"
)

// builtinConfig reads the variable as the proxy does.
func (a admitted) builtinConfig(t *testing.T) *proxyconfig.Config {
	t.Helper()
	decoded, err := proxyconfig.Decode(a.env(t, "authbridge-proxy")[configVariable])
	require.NoError(t, err)
	return decoded
}

func TestWhomTheBuiltinProxyTrusts(t *testing.T) {
	const clusterFolder = "/var/run/secrets/kagenti.io/cluster/"
	cluster := &proxyconfig.Cluster{Namespace: "team1", TokenFile: clusterFolder + "token", CAFile: clusterFolder + "ca.crt"}
	tests := []struct {
		given     scenario
		want      proxyconfig.Issuer
		wantNeeds int
	}{
		{given: scenario{auth: noIssuer}, want: proxyconfig.Issuer{Cluster: cluster}},
		{given: scenario{auth: noIssuer, spec: "automountServiceAccountToken: false"}, want: proxyconfig.Issuer{Cluster: cluster}},
		{given: scenario{auth: noIssuer, annotations: operatorSecret}, want: proxyconfig.Issuer{FromNamespace: true}, wantNeeds: 4},
		{given: scenario{auth: "issuer: 'https://a', jwksURL: 'http://b'"}, want: proxyconfig.Issuer{URL: "https://a", JWKSURL: "http://b"}},
		{given: scenario{auth: "issuer: 'https://a'", annotations: operatorSecret}, want: proxyconfig.Issuer{URL: "https://a"}, wantNeeds: 1},
	}
	for _, test := range tests {
		t.Run(test.given.String(), func(t *testing.T) {
			got := test.given.admit(t)
			assert.Empty(t, got.Warnings)
			assert.Equal(t, builtin, got.Status.Profile)
			assert.Equal(t, test.want, got.builtinConfig(t).Issuer)
			assert.Len(t, describeNeeds(t, got), test.wantNeeds)
			assert.Equal(t, test.want.Cluster != nil, strings.Contains(string(got.encoded), "serviceAccountToken"),
				"only a proxy that calls the API server has a token")
			assert.Equal(t, test.given.annotations == "", len(got.env(t, "app")) == 0, "without credentials, calls are left alone")
			assert.NotContains(t, got.pod.Annotations, proxyConfigAnnotation)
		})
	}
}

func TestLateCredentialsMoveTheProxyToTheNamespacesIssuer(t *testing.T) {
	late := scenario{auth: noIssuer}.withLate(t, scenario{annotations: operatorSecret})
	early := scenario{auth: noIssuer, annotations: operatorSecret}.admit(t)
	assert.Equal(t, early.env(t, "authbridge-proxy"), late.env(t, "authbridge-proxy"))
	assert.Equal(t, describeNeeds(t, early), describeNeeds(t, late))
}

func TestOpenPathsAndBypassPathsStayApart(t *testing.T) {
	given := scenario{auth: "openPaths: [/ping]"}
	got := given.withLate(t, scenario{annotations: "kagenti.io/inbound-bypass-paths: /hooks/**"})
	assert.Equal(t, proxyconfig.Paths{"/ping"}, got.builtinConfig(t).OpenPaths)
	assert.Equal(t, proxyconfig.Paths{"/hooks/**"}, got.builtinConfig(t).BypassPaths)
	assert.Equal(t, proxyconfig.Paths{"/ping", "/hooks/**"}, sidecar.ExposureOf(&got.pod).OpenPaths)
	assert.False(t, sidecar.ExposureOf(&got.pod).OpensEveryPath)

	assert.Empty(t, scenario{auth: "openPaths: []"}.admit(t).builtinConfig(t).OpenPaths)
	for _, pattern := range []string{"/", "/*", "/**"} {
		open := scenario{annotations: "kagenti.io/inbound-bypass-paths: " + pattern}.admit(t)
		assert.True(t, sidecar.ExposureOf(&open.pod).OpensEveryPath, pattern)
	}
}

func TestTheKubeletFindsNothingToExpandInTheConfiguration(t *testing.T) {
	given := scenario{auth: `issuer: 'https://issuer.example/$(POD_IPS)'`}
	pod := given.podJSON(t)
	request := given.request(t, pod)
	request.Workload = deploymentNamed(`$$\$(A)"`)
	got := withPatchApplied(t, pod, given.injector(t).Inject(request))

	assert.NotContains(t, got.proxyConfig(t), "$")
	assert.Equal(t, "https://issuer.example/$(POD_IPS)", got.builtinConfig(t).Issuer.URL)
	assert.Equal(t, []string{`team1/$$\$(A)"`}, got.builtinConfig(t).Audiences)
}

func TestAVariableThatArrivesIsNeverKept(t *testing.T) {
	ours := scenario{}.admit(t).proxyConfig(t)
	open := strings.Replace(ours, "/healthz", "/**", 1)
	fromSecret := &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{Key: "a"}}
	for name, variables := range map[string][]corev1.EnvVar{
		"another value":   {{Name: configVariable, Value: open}},
		"a reference":     {{Name: configVariable, ValueFrom: fromSecret}},
		"one after ours":  {{Name: configVariable, Value: ours}, {Name: configVariable, Value: open}},
		"one that is bad": {{Name: configVariable}},
	} {
		t.Run(name, func(t *testing.T) {
			got := scenario{}.resubmit(t, func(pod *corev1.Pod) { pod.Spec.InitContainers[1].Env = variables })
			for _, variable := range got.container(t, "authbridge-proxy").Env {
				if variable.Name != appVariable {
					assert.Equal(t, corev1.EnvVar{Name: configVariable, Value: ours}, variable)
				}
			}
		})
	}

	onTheApp := scenario{spec: appWith("env: [{name: " + configVariable + ", value: '{}'}]")}.admit(t)
	assert.Equal(t, ours, onTheApp.proxyConfig(t))

	annotated := scenario{annotations: proxyConfigAnnotation + ": '{}'"}.admit(t)
	assert.Equal(t, ours, annotated.proxyConfig(t))
	assert.Equal(t, "setting-ignored", codesOf(annotated.Warnings))
}

// Upstream's proxy would read the annotation, while the webhook corrected only the variable.
func TestAProxyWithBothConfigurationsIsNotOurs(t *testing.T) {
	variable := corev1.EnvVar{Name: configVariable, Value: scenario{}.admit(t).proxyConfig(t)}
	got := scenario{profile: proxySidecar}.resubmit(t, func(pod *corev1.Pod) {
		pod.Annotations[proxyConfigAnnotation] = "{}"
		pod.Spec.InitContainers[1].Env = []corev1.EnvVar{variable}
	})
	assert.Equal(t, "container-name-conflict", codesOf(got.Reasons))
	assert.Nil(t, sidecar.ExposureOf(&got.pod).Proxy)
}

// The redirect leaves the health port open.
func TestAProxyCannotClaimTheAppsPortForItsHealth(t *testing.T) {
	got := scenario{}.resubmit(t, func(pod *corev1.Pod) {
		pod.Spec.InitContainers = pod.Spec.InitContainers[1:]
		pod.Spec.InitContainers[0].Ports[0].ContainerPort = 8000
	})
	assert.Equal(t, "port-conflict", codesOf(got.Reasons))
}

func TestSettingsThatTheBuiltinProxyCannotHonour(t *testing.T) {
	const (
		unsupported  = "setting-unsupported"
		bypass       = "kagenti.io/inbound-bypass-paths: "
		smallRequest = "resources: {authbridgeProxy: {requests: {memory: 8Mi}}}"
		noLimit      = "resources: {authbridgeProxy: {requests: {memory: 8Mi}, limits: {memory: null}}}"
		memoryLimit  = "kagenti.io/authbridge-proxy-memory-limit: "
	)
	runNoticeCases(t, []noticeCase{
		{given: scenario{profile: builtin, annotations: bypass + "'/a,/$metadata'"}, refusals: unsupported, text: `"/$metadata" would open nothing`},
		{given: scenario{profile: proxySidecar, annotations: bypass + "'/a,/$metadata'"}},

		{given: scenario{profile: builtin, config: smallRequest, annotations: memoryLimit + "23Mi"}, refusals: unsupported, text: "24Mi"},
		{given: scenario{profile: proxySidecar, config: smallRequest, annotations: memoryLimit + "23Mi"}},
		{given: scenario{config: smallRequest, annotations: memoryLimit + "24Mi"}},
		{given: scenario{config: noLimit}},
		{given: scenario{profile: builtin, config: noLimit, spec: guaranteedApp}, refusals: unsupported, text: "is 8Mi"},

		{given: scenario{profile: builtin, auth: "audience: " + strings.Repeat("x", 128<<10)}, refusals: "over-limit", text: "128 KiB"},
	})

	late := scenario{config: smallRequest}.withLate(t, scenario{annotations: memoryLimit + "23Mi"})
	assert.Equal(t, unsupported, codesOf(late.Reasons))
}

func TestWhichImageEachSidecarGets(t *testing.T) {
	tests := []struct {
		given                   scenario
		wantRedirect, wantProxy string
	}{
		{given: scenario{}, wantRedirect: "chart", wantProxy: "chart"},
		{given: scenario{config: "images: {proxy: next}"}, wantRedirect: "next", wantProxy: "next"},
		{
			given:        scenario{config: "images: {proxy: next}, overrides: [{name: a, namespaces: [team1], images: {proxy: ''}}]"},
			wantRedirect: "chart",
			wantProxy:    "chart",
		},
		{
			given:        scenario{profile: proxySidecar, config: "images: {authbridgeProxy: upstream}"},
			wantRedirect: "chart",
			wantProxy:    "upstream",
		},
	}
	for _, test := range tests {
		t.Run(test.given.String(), func(t *testing.T) {
			test.given.config = "chartImage: chart, " + test.given.config
			got := test.given.admit(t)
			assert.Equal(t, test.wantRedirect, got.container(t, "proxy-init").Image)
			assert.Equal(t, test.wantProxy, got.container(t, "authbridge-proxy").Image)
		})
	}
}

func TestPullSecretsJoinThePodsOwn(t *testing.T) {
	config := "images: {pullSecrets: [own, ours, pull]}, " + mirrorConfig + "}"
	scenario{config: config, spec: "imagePullSecrets: [{name: own}]"}.run(t, func(t *testing.T, given scenario) {
		want := []corev1.LocalObjectReference{{Name: "own"}, {Name: "ours"}, {Name: "pull"}}
		assert.Equal(t, want, given.admit(t).pod.Spec.ImagePullSecrets)
	})

	withoutProxy := scenario{config: "images: {pullSecrets: [ours]}, " + addon("env: [{name: A}]"), labels: noProxy}.admit(t)
	assert.Empty(t, withoutProxy.pod.Spec.ImagePullSecrets)
}

func TestAnAddonDoesNotReachTheSidecars(t *testing.T) {
	config := addon(`env: [{name: GOMEMLIMIT, value: '1'}, {name: EXCLUDED_PORTS, value: '8000'}],
		volumes: [{name: v, emptyDir: {}}], volumeMounts: [{name: v, mountPath: /v}]`)
	for _, native := range []string{"true", "false"} {
		scenario{config: "nativeSidecars: " + native}.run(t, func(t *testing.T, given scenario) {
			plain := given.admit(t)
			given.config += ", " + config
			for _, got := range []admitted{given.admit(t), given.admitJSON(t, plain.encoded)} {
				assert.Contains(t, got.env(t, "app"), "GOMEMLIMIT")
				for _, name := range strings.Fields(sidecars) {
					assert.Equal(t, plain.container(t, name), got.container(t, name))
				}
			}
		})
	}
}

func TestExplainNamesTheClusterAsTheIssuer(t *testing.T) {
	given := scenario{auth: "openPaths: [/ping]"}
	assert.Subset(t, given.injector(t).Explain(given.request(t, given.podJSON(t))), []inject.Setting{
		{Name: "profile", Value: "builtin", Source: "built-in default"},
		{Name: "issuer", Value: "the cluster, for the ServiceAccounts of team1", Source: "built-in default"},
		{Name: "open paths", Value: "/ping", Source: "config.yaml"},
	})
}
