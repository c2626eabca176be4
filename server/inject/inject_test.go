package inject_test

import (
	"flag"
	"fmt"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestGoldenPods(t *testing.T) {
	for name, scenario := range map[string]scenario{
		"builtin":            {auth: noIssuer},
		"builtin-port":       {auth: noIssuer, annotations: portCapture + ", " + operatorSecret},
		"proxy-sidecar":      {profile: proxySidecar},
		"proxy-sidecar-port": {profile: proxySidecar, annotations: portCapture + ", " + operatorSecret},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := yaml.JSONToYAML(scenario.admit(t).encoded)
			require.NoError(t, err)
			path := "testdata/" + name + ".yaml"
			if *update {
				require.NoError(t, os.WriteFile(path, got, 0o600))
			}
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, string(want), string(got), "run this test with -update if the change is meant")
		})
	}
}

func TestWhoGetsTheProxyByDefault(t *testing.T) {
	for _, given := range []scenario{
		{},
		{labels: asTool},
		{labels: `kagenti.io/envoy-proxy-inject: "true"`},
		{labels: `kagenti.io/spire: disabled, kagenti.io/spiffe-helper-inject: "false"`},
	} {
		given.run(t, func(t *testing.T, given scenario) {
			got := given.admit(t)
			assert.Equal(t, inject.Injected, got.Outcome)
			assert.Equal(t, sidecars, containerNames(got.pod.Spec.InitContainers))
		})
	}
}

func TestSkips(t *testing.T) {
	for want, given := range map[string]scenario{
		"not-an-agent":       {labels: "kagenti.io/type: null"},
		"opted-out":          {labels: "kagenti.io/inject: disabled"},
		"tools-disabled":     {labels: asTool, gates: "injectTools: false"},
		"static-pod":         {annotations: "kubernetes.io/config.mirror: abc"},
		"injection-disabled": {gates: "globalEnabled: false"},
		"no-proxy":           {labels: noProxy},
	} {
		t.Run(want, func(t *testing.T) {
			got := given.admit(t)
			assert.Equal(t, inject.Skipped, got.Outcome)
			assert.Equal(t, want, codesOf(got.Reasons))
			assert.Nil(t, got.Patch)
		})
	}
}

func TestSidecarsFollowThePodsOwnInitContainers(t *testing.T) {
	const spec = "initContainers: [{name: migrate}]"
	native := scenario{spec: spec}.admit(t).pod.Spec
	assert.Equal(t, "migrate "+sidecars, containerNames(native.InitContainers))

	for _, given := range []scenario{
		{spec: spec, config: "nativeSidecars: false"},
		{spec: spec, annotations: `kagenti.io/native-sidecars: "false"`},
	} {
		ordinary := given.admit(t).pod.Spec
		assert.Equal(t, "migrate proxy-init", containerNames(ordinary.InitContainers))
		assert.Equal(t, "app authbridge-proxy", containerNames(ordinary.Containers))
		assert.Nil(t, ordinary.Containers[1].RestartPolicy)
	}
}

func TestUnknownFieldsSurvive(t *testing.T) {
	got := scenario{
		config: "trace: {endpoint: x}",
		spec:   "future: pod, containers: [{name: app, future: container}], volumes: [{name: data, future: volume}]",
	}.admit(t)
	require.Equal(t, inject.Injected, got.Outcome)
	for _, level := range []string{"pod", "container", "volume"} {
		assert.Contains(t, string(got.encoded), `"future":"`+level+`"`)
	}
}

func TestAContainerFromALaterWebhookIsCompleted(t *testing.T) {
	const laterWebhook = `[{"op": "add", "path": "/spec/containers/-",
		"value": {"name": "late", "volumeMounts": [{"name": "shared-data", "mountPath": "/shared"}]}}]`
	given := scenario{annotations: operatorSecret, config: "trace: {endpoint: collector}"}
	first := given.admit(t)
	second := given.admitJSON(t, applyPatch(t, first.encoded, []byte(laterWebhook)))

	assert.Equal(t, inject.Completed, second.Outcome)
	assert.Equal(t, first.pod.Spec.InitContainers, second.pod.Spec.InitContainers)
	assert.Equal(t, "collector", second.env(t, "late")["OTEL_EXPORTER_OTLP_ENDPOINT"])
	assert.Len(t, second.container(t, "late").VolumeMounts, 3)
	assert.Equal(t, first.pod.Annotations, second.pod.Annotations)
}

func TestSidecarsThatAreWrittenInAreNotDoubled(t *testing.T) {
	got := scenario{spec: writtenRedirect + `, containers: [{name: app},
		{name: authbridge-proxy, volumeMounts: [{name: kagenti-authbridge-config, mountPath: /etc/authbridge}]}]`,
	}.admit(t)
	assert.Equal(t, "proxy-init", containerNames(got.pod.Spec.InitContainers))
	assert.Equal(t, "app authbridge-proxy", containerNames(got.pod.Spec.Containers))

	status, err := inject.ParseStatus(got.pod.Annotations[names.StatusAnnotation])
	require.NoError(t, err)
	assert.Empty(t, status.Revision, "we did not make that proxy")
}

// One Injector serves Pods that need different sidecars, all at once, from its shared caches.
func TestConcurrentPodsGetWhatEachWouldGetAlone(t *testing.T) {
	shared := scenario{config: mirrorConfig + "}"}.injector(t)
	var group sync.WaitGroup
	for i := range 16 {
		given := scenario{
			config:      mirrorConfig + "}",
			annotations: fmt.Sprintf("kagenti.io/inbound-ports-exclude: '%d'", 7000+i%4),
		}
		want := given.admit(t).Patch
		request := given.request(t, given.podJSON(t))
		for range 4 {
			group.Go(func() {
				assert.Equal(t, string(want), string(shared.Inject(request).Patch))
			})
		}
	}
	group.Wait()
}

// Each of these Pods differs from the first in one thing that the cache of rendered sidecars must know.
func TestPodsNeverGetEachOthersSidecars(t *testing.T) {
	const config = "overrides: [{name: a, namespaces: [team1], selector: {matchLabels: {a: b}}, images: {pullPolicy: Always}}]"
	scenario{config: config, auth: noIssuer}.run(t, testPodsNeverGetEachOthersSidecars)
	// With one audience for all, only the namespace tells whom the cluster's tokens let in.
	scenario{profile: builtin, config: config, auth: "audience: all"}.run(t, testPodsNeverGetEachOthersSidecars)
}

func testPodsNeverGetEachOthersSidecars(t *testing.T, base scenario) {
	shared := base.injector(t)
	for _, given := range []scenario{
		{},
		{labels: "a: b"},
		{spec: guaranteedApp},
		{spec: "containers: [{name: app, ports: [{containerPort: 8000}]}]"},
		{annotations: "kagenti.io/inbound-bypass-paths: /metrics"},
		{annotations: "kagenti.io/inbound-ports-exclude: '9100'"},
		{annotations: "kagenti.io/proxy-init-cpu-limit: '1'"},
		{annotations: operatorSecret},
		{annotations: operatorSecret + "2"},
		{spec: "securityContext: {runAsUser: 0}"},
		{spec: strings.Replace(writtenRedirect, "INBOUND_PROXY_PORT", "INBOUND_PROXY_PORT, value: '7000'", 1)},
	} {
		for _, workload := range []string{"team1/weather", "team1/travel", "team2/weather"} {
			request := given.request(t, given.podJSON(t))
			request.Namespace = path.Dir(workload)
			request.Workload = deploymentNamed(path.Base(workload))
			assert.Equal(t, base.injector(t).Inject(request), shared.Inject(request), "%s of %s", given, workload)
		}
	}
}
