package inject_test

import (
	"path"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

const (
	toTool    = "outbound: [{destination: {host: tool}, audiences: [team1/tool]}]"
	ourProxy  = "http://127.0.0.1:15123"
	ourHosts  = "localhost,127.0.0.1,::1,$(KUBERNETES_SERVICE_HOST),kubernetes.default,kubernetes.default.svc,kubernetes.default.svc.cluster.local"
	tokensDir = "/var/run/secrets/kagenti.io/tokens"
)

// projectedTokens maps each file of the proxy's own tokens to its audience.
func (a admitted) projectedTokens(t *testing.T) map[string]string {
	t.Helper()
	index := slices.IndexFunc(a.pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == "kagenti-tokens" })
	require.GreaterOrEqual(t, index, 0, a.Reasons)
	assert.Contains(t, a.container(t, "authbridge-proxy").VolumeMounts, corev1.VolumeMount{Name: "kagenti-tokens", MountPath: tokensDir, ReadOnly: true})
	tokens := map[string]string{}
	for _, source := range a.pod.Spec.Volumes[index].Projected.Sources {
		tokens[path.Join(tokensDir, source.ServiceAccountToken.Path)] = source.ServiceAccountToken.Audience
	}
	return tokens
}

func TestOnlyAPodWithARouteOrALoginCallsThroughTheProxy(t *testing.T) {
	plain := scenario{runtimes: withAuth(onlyPlanner)}.admit(t)
	assert.Nil(t, plain.builtinConfig(t).Outbound)
	assert.Empty(t, plain.env(t, "app"))
	assert.Nil(t, plain.container(t, "authbridge-proxy").Lifecycle.PostStart)

	for _, given := range []scenario{
		{annotations: operatorSecret},
		{auth: testIssuer + ", identity: kubernetes"},
		{auth: noIssuer, runtimes: withAuth(toTool)},
		{auth: "routes: [{host: a, targetAudience: a}]"},
		{runtimes: withAuth("outbound: [{destination: {host: a}, action: passthrough}]")},
	} {
		got := given.admit(t)
		assert.Empty(t, got.Warnings, given)
		assert.EqualValues(t, 15123, got.builtinConfig(t).Outbound.Port)
		assert.Equal(t, map[string]string{
			"HTTP_PROXY": ourProxy, "http_proxy": ourProxy, "NO_PROXY": ourHosts, "no_proxy": ourHosts, "NODE_USE_ENV_PROXY": "1",
		}, got.env(t, "app"))
		assert.Equal(t, []string{"/kagenti-proxy", "await"}, got.container(t, "authbridge-proxy").Lifecycle.PostStart.Exec.Command)
	}
}

func TestHowTheProxyLogsIn(t *testing.T) {
	withSecret := scenario{annotations: operatorSecret, auth: testIssuer + ", tokenURL: 'http://b'"}.admit(t).builtinConfig(t)
	assert.Equal(t, "/shared/client-secret.txt", withSecret.Outbound.ClientSecretFile)
	assert.Equal(t, "http://b", withSecret.Issuer.TokenURL)

	got := scenario{auth: testIssuer + ", identity: kubernetes", runtimes: withAuth(toTool)}.admit(t)
	outbound := got.builtinConfig(t).Outbound
	assert.Equal(t, map[string]string{outbound.AssertionFile: "https://issuer.example/realms/agents"}, got.projectedTokens(t))
	assert.Equal(t, "/etc/authproxy/routes.yaml", outbound.RoutesFile)
	assert.Empty(t, describeNeeds(t, got), "it needs no Secret")
}

func TestARouteThatNeedsALoginWithoutOne(t *testing.T) {
	assert.Equal(t, "no-credentials", codesOf(scenario{runtimes: withAuth(toTool)}.admit(t).Reasons))

	got := scenario{auth: testIssuer + ", routes: [{host: a, targetAudience: a}]"}.admit(t)
	assert.Equal(t, "no-credentials", codesOf(got.Warnings))
	assert.Len(t, got.builtinConfig(t).Outbound.DefaultRoutes, 1, "the proxy refuses those calls, so that no token leaks")
}

func TestWithTheClusterAsIssuerEachRouteGetsAProjectedToken(t *testing.T) {
	got := scenario{
		auth:     "routes: [{host: a, targetAudience: other, tokenScopes: s}, {host: b, targetAudience: team1/tool}, {host: c, action: passthrough}]",
		runtimes: withAuth(toTool),
	}.admit(t)
	assert.Equal(t, "setting-ignored", codesOf(got.Warnings), "of the scope")

	tokens := got.projectedTokens(t)
	outbound := got.builtinConfig(t).Outbound
	var audiences []string
	for _, route := range slices.Concat(outbound.Routes, outbound.DefaultRoutes) {
		audiences = append(audiences, tokens[route.TokenFile])
	}
	assert.Equal(t, []string{"team1/tool", "other", "team1/tool", ""}, audiences)
	assert.Len(t, tokens, 2)
	assert.Empty(t, outbound.RoutesFile)

	for _, audiences := range []string{"a, b", "'https://kubernetes.default.svc'", "'https://kubernetes.default.svc.cluster.local'"} {
		given := scenario{auth: noIssuer, runtimes: withAuth("outbound: [{destination: {host: a}, audiences: [" + audiences + "]}]")}
		assert.Equal(t, "setting-unsupported", codesOf(given.admit(t).Reasons), audiences)
	}
}

func TestARestoredPodFollowsTheRoutesOfToday(t *testing.T) {
	earlier := scenario{auth: noIssuer, runtimes: withAuth(toTool)}.admit(t).encoded

	changed := scenario{auth: "routes: [{host: a, targetAudience: other}]"}.admitJSON(t, earlier)
	assert.Equal(t, map[string]string{changed.builtinConfig(t).Outbound.DefaultRoutes[0].TokenFile: "other"}, changed.projectedTokens(t))

	outbound := scenario{auth: noIssuer, config: "proxy: {port: 7000}"}.admitJSON(t, earlier).builtinConfig(t).Outbound
	require.NotNil(t, outbound, "the app still has HTTP_PROXY")
	assert.EqualValues(t, 15123, outbound.Port)
	assert.Empty(t, outbound.Routes)
}

func TestOnlyContainersThatStartAfterTheProxyCallThroughIt(t *testing.T) {
	given := scenario{
		annotations: operatorSecret,
		spec:        "initContainers: [{name: once, image: app}, {name: helper, image: app, restartPolicy: Always}]",
	}
	native := given.admit(t)
	assert.Equal(t, "once proxy-init authbridge-proxy helper", containerNames(native.pod.Spec.InitContainers))
	assert.Empty(t, native.env(t, "once"))
	assert.Equal(t, ourProxy, native.env(t, "helper")["HTTP_PROXY"])

	given.config = "nativeSidecars: false"
	ordinary := given.admit(t)
	assert.Equal(t, "authbridge-proxy app", containerNames(ordinary.pod.Spec.Containers))
	assert.Equal(t, "app", ordinary.pod.Annotations["kubectl.kubernetes.io/default-container"])
	assert.Empty(t, ordinary.env(t, "helper"))
}

func TestAPodCannotBringItsOwnTokens(t *testing.T) {
	got := scenario{auth: noIssuer, runtimes: withAuth(toTool), spec: "volumes: [{name: kagenti-tokens, emptyDir: {}}]"}.admit(t)
	assert.Equal(t, "volume-conflict", codesOf(got.Reasons))
}

func TestTheCompanysProxyMovesFromTheAppToOurs(t *testing.T) {
	got := scenario{annotations: operatorSecret, spec: `containers: [{name: app, image: app, ports: [{containerPort: 8000}], env: [
		{name: API_KEY, value: private},
		{name: PASSWORD, valueFrom: {secretKeyRef: {name: company, key: password}}},
		{name: HTTP_PROXY, value: 'http://me:$(PASSWORD)$$(API_KEY)@company:3128'},
		{name: HTTPS_PROXY, value: $(HTTP_PROXY)},
		{name: no_proxy, value: '.svc,$(KUBERNETES_SERVICE_HOST)'}]}]`}.admit(t)
	assert.Empty(t, got.Warnings)

	password := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "company"}, Key: "password"}
	env := got.container(t, "authbridge-proxy").Env
	first := slices.IndexFunc(env, func(variable corev1.EnvVar) bool { return variable.Name == "APP_PASSWORD" })
	assert.Equal(t, []corev1.EnvVar{
		{Name: "APP_PASSWORD", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: password}},
		{Name: "APP_HTTP_PROXY", Value: "http://me:$(APP_PASSWORD)$$(API_KEY)@company:3128"},
		{Name: "APP_HTTPS_PROXY", Value: "$(APP_HTTP_PROXY)"},
		{Name: "APP_no_proxy", Value: ".svc,$(KUBERNETES_SERVICE_HOST)"},
	}, env[first:])
	assert.NotContains(t, got.env(t, "authbridge-proxy"), "APP_API_KEY")
	assert.Subset(t, got.env(t, "app"), map[string]string{"HTTP_PROXY": ourProxy, "no_proxy": ourHosts, "HTTPS_PROXY": ourProxy})
}

func TestHTTPSProxyStaysUnlessTheAppLosesItsNoProxy(t *testing.T) {
	for fields, want := range map[string]string{
		"env: [{name: HTTPS_PROXY, value: 'http://company'}]":                        "http://company",
		"env: [{name: NO_PROXY, value: .svc}]":                                       "",
		"envFrom: [{configMapRef: {name: a}}]":                                       "",
		"envFrom: [{configMapRef: {name: a}}], env: [{name: NO_PROXY, value: .svc}]": ourProxy,
	} {
		got := scenario{annotations: operatorSecret, spec: "containers: [{name: app, image: app, " + fields + "}]"}.admit(t)
		assert.Equal(t, want, got.env(t, "app")["HTTPS_PROXY"], fields)
	}
}

func TestTheProxyGetsTheAppsEnvFromUnderAPrefix(t *testing.T) {
	got := scenario{annotations: operatorSecret, spec: `containers: [
		{name: app, image: app, envFrom: [{configMapRef: {name: company}}, {prefix: X_, secretRef: {name: keys, optional: true}}]},
		{name: second, image: app, envFrom: [{configMapRef: {name: company}}, {configMapRef: {name: other}}]}]`}.admit(t)

	named := func(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }
	assert.Equal(t, []corev1.EnvFromSource{
		{Prefix: "APP_", ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("company")}},
		{Prefix: "APP_", ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("other")}},
		{Prefix: "APP_X_", SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named("keys"), Optional: new(true)}},
	}, got.container(t, "authbridge-proxy").EnvFrom)
}
