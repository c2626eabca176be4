package integration

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// healthy is an install with one agent and all that it needs.
func healthy(t *testing.T, values string) *release {
	t.Helper()
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up(values)
	r.restoreNamespace()
	r.apply(readFile(t, "docs", "examples", "weather-agent.yaml"))
	r.awaitRuntimes()
	// The first Pod may have been made before the server saw its AgentRuntime.
	r.kubectl("delete", "pods", "--all")
	r.pods("app=weather-agent", 1)
	return r
}

func (r *release) restoreNamespace() {
	r.apply(readFile(r.t, "docs", "examples", "agent-namespace.yaml") + "---\n" + readFile(r.t, "ci", "demo", "csi-driver.yaml"))
}

// doing is a step of a fault, typed in the agents' namespace.
func (r *release) doing(line string) func() {
	return func() { shell(r.t, r.Cluster, strings.ReplaceAll(line, "kubectl ", "kubectl -n "+r.name+" ")) }
}

func (r *release) applying(manifest string) func() { return func() { r.apply(manifest) } }

func (r *release) upgrading(values string) func() {
	return func() {
		require.NoError(r.t, r.upgrade(values, "--force-conflicts").Err)
	}
}

func (r *release) requireClean() {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		findings, output := kagenti(t, r.Cluster, "doctor", "--fail-on=skipped")
		assert.Empty(t, findings)
		assert.Zero(t, output.ExitCode)
	})
}

func TestDoctorFindsFaultsInAgentNamespaces(t *testing.T) {
	r := healthy(t, "")
	r.requireClean()
	remove := func(key string) func() {
		return r.doing(`kubectl patch configmap authbridge-config -p '{"data":{"` + key + `":null}}'`)
	}
	for _, f := range []fault{
		{code: "configmap-missing", severity: "error", says: "weather-agent", plant: r.doing("kubectl delete configmap envoy-config"), cure: r.restoreNamespace},
		{code: "secret-missing", severity: "error", plant: r.doing("kubectl delete secret keycloak-admin-secret"), cure: r.restoreNamespace},
		{code: "key-missing", severity: "error", says: "ISSUER", plant: remove("ISSUER"), cure: r.restoreNamespace},
		{code: "token-checks-off", severity: "error", plant: remove("KEYCLOAK_URL"), cure: r.restoreNamespace},
		{code: "svid-unreadable", severity: "error", cure: r.restoreNamespace,
			plant: r.doing(`kubectl patch configmap spiffe-helper-config -p '{"data":{"helper.conf":"# jwt_svid_file_mode = 0640"}}'`)},
		{code: "csi-driver-missing", severity: "error", plant: r.doing("kubectl delete csidriver csi.spiffe.io"), cure: r.restoreNamespace},
		{code: "pod-security", severity: "error", says: "proxy-init", plant: r.doing("kubectl label namespace " + r.name + " pod-security.kubernetes.io/enforce=baseline")},
		{code: "configmap-missing", severity: "warning", says: "future agents",
			plant: r.doing("kubectl label namespace default kagenti-enabled=true"), cure: r.doing("kubectl label namespace default kagenti-enabled-")},
		{code: "runtime-target-missing", severity: "warning", plant: r.applying(agentRuntime("lost", "apps/v1", "StatefulSet", "weather-agent")), cure: r.doing("kubectl delete art lost")},
		{code: "duplicate-agent-runtime", severity: "warning", plant: r.applying(agentRuntime("weather-twin", "apps/v1", "Deployment", "weather-agent"))},
		{code: "runtime-target-unlabelled", severity: "warning",
			plant: r.applying(strings.Replace(deployment("plain", ""), agentLabel+",", "", 1) + agentRuntime("plain", "apps/v1", "Deployment", "plain"))},
		{code: "default-service-account", severity: "warning", plant: func() {}, cure: r.doing("kubectl delete deployment/plain art/plain --cascade=foreground")},
		{code: "mislabelled", severity: "warning", says: "not on its Pod template", cure: r.doing("kubectl delete deployment top"),
			plant: r.doing("kubectl create deployment top --image=app; kubectl label deployment top kagenti.io/type=agent")},
		{code: "runtime-misspelt-field", severity: "warning", says: "did you mean identity?",
			plant: r.doing(`kubectl patch art weather-agent --type=merge -p '{"spec":{"identiy":{}}}'`),
			cure:  r.doing(`kubectl patch art weather-agent --type=merge -p '{"spec":{"identiy":null}}'`)},
		{code: "pods-rejected", severity: "error", says: "minimum memory", cure: r.doing("kubectl delete limitrange/least deployment/limited --cascade=foreground"), plant: func() {
			r.apply("{apiVersion: v1, kind: LimitRange, metadata: {name: least}, spec: {limits: [{type: Container, min: {memory: 32Mi}}]}}")
			r.awaitDenial(agentPod(), "minimum memory")
			r.apply(deployment("limited", ""))
		}},
		{code: "secret-missing", severity: "warning", says: "pull", plant: r.applying(deployment("pulls", "imagePullSecrets: [{name: absent}]")),
			cure: r.doing("kubectl delete deployment pulls --cascade=foreground")},
		{code: "host-network", severity: "error", plant: r.applying(deployment("refused", "hostNetwork: true")), cure: r.doing("kubectl delete deployment refused")},
	} {
		f.prove(t, r.Cluster, "doctor")
	}
	r.requireClean()
}

// withoutNode lets a rollout finish: no Pod here turns Ready, so a rolling update would keep the old one.
const withoutNode = `kubectl patch deployment weather-agent -p '{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}'`

func TestDoctorFindsPodsThatNeedARestart(t *testing.T) {
	r := healthy(t, "")
	r.doing(withoutNode)()
	for _, f := range []fault{
		{code: "pods-outdated", severity: "warning", says: "1 of its 1", plant: func() {
			r.upgrading("defaults: {spiffe: {trustDomain: new.example}}")()
			r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
				assert.NotEmpty(t, envOf(pod, "app", "SPIFFE_TRUST_DOMAIN"))
			})
		}},
		{code: "injection-disabled", severity: "warning", plant: r.upgrading("featureGates: {globalEnabled: false}"), cure: r.upgrading("")},
		{code: "agent-excluded", severity: "warning", plant: r.upgrading("webhook: {requireNamespaceLabel: true}")},
		{code: "pods-not-injected", severity: "error", plant: func() {
			r.upgrading("webhook: {excludeNamespaces: [" + r.name + "]}")()
			r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) { assert.Empty(t, initNames(pod)) })
			r.kubectl("delete", "pods", "--all")
			r.pods("app=weather-agent", 1)
			r.upgrading("")()
			r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) { assert.NotEmpty(t, initNames(pod)) })
		}},
	} {
		f.prove(t, r.Cluster, "doctor")
	}
	r.requireClean()
}

func TestDoctorFindsFaultsInTheInstall(t *testing.T) {
	r := healthy(t, "")
	again := r.upgrading("")
	for _, f := range []fault{
		{code: "rbac-missing", severity: "error", says: "may not", plant: r.doing("kubectl delete clusterrolebinding kagenti-webhook"), cure: again},
		{code: "webhook-missing", severity: "error", plant: r.doing("kubectl delete mutatingwebhookconfiguration kagenti-webhook"), cure: again},
		{code: "invalid-config", severity: "error", says: "proxi", cure: again,
			plant: r.doing(`kubectl patch -n kagenti-webhook-system configmap kagenti-webhook-defaults -p '{"data":{"config.yaml":"proxi: {}"}}'`)},
		{code: "config-not-live", severity: "warning", cure: func() { require.NoError(t, r.server.SyncVolumes(t.Context())) },
			plant: func() {
				require.NoError(t, r.server.WriteFile("/etc/kagenti/defaults/config.yaml", []byte("fsGroup: 1")))
			}},
		{code: "fails-open", severity: "warning", plant: r.upgrading("webhook: {failurePolicy: Ignore}"), cure: again},
		{code: "release-state", severity: "error", says: "failed", plant: func() {
			require.Error(t, r.upgrade("podLabels: {'not a label': x}").Err)
		}},
		{code: "other-injector", severity: "error", plant: r.applying(strings.Replace(
			configuration("Mutating", "earlier", calls("earlier")+only("elsewhere")+rules("", "pods")), "earlier.example.com", "inject.kagenti.io", 1))},
		{code: "node-too-old", severity: "error", says: "old (v1.28.9)", cure: r.doing("kubectl delete node old"),
			plant: r.doing(`kubectl create -f - <<<'{"apiVersion":"v1","kind":"Node","metadata":{"name":"old"},"status":{"nodeInfo":{"kubeletVersion":"v1.28.9"}}}'`)},
		{code: "replicas-down", severity: "error", says: "has no node", plant: r.upgrading("{replicaCount: 2, webhook: {url: ''}}"), cure: again},
		{code: "replicas-down", severity: "error", says: "serviceaccount", cure: again,
			plant: func() {
				r.doing("kubectl delete -n kagenti-webhook-system pods --all")()
				r.upgrading("{replicaCount: 1, webhook: {url: ''}, serviceAccount: {create: false, name: absent}}")()
			}},
		{code: "crd-unprotected", severity: "error", plant: r.takeOverCRD},
		{code: "crd-missing", severity: "warning", plant: r.doing("kubectl delete crd " + crdName), cure: again},
	} {
		f.prove(t, r.Cluster, "doctor")
	}
}

func TestCanaryTranslatesTheAPIServersError(t *testing.T) {
	r := healthy(t, "")
	ca, again := testenv.NewCA("own", testenv.Year), r.upgrading("")
	// A listener that nobody serves looks like a firewall that drops packets.
	blackHole, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer blackHole.Close()
	at := func(url, more string) func() { return r.upgrading("webhook: {url: '" + url + "', " + more + "}") }
	stripper := trustedWebhook(t, func(pod *corev1.Pod) string {
		if len(pod.Spec.InitContainers) == 0 {
			return ""
		}
		return `[{"op":"remove","path":"/spec/initContainers"}]`
	})
	agents := "objectSelector: {matchLabels: {kagenti.io/type: agent}}, reinvocationPolicy: IfNeeded, " + rules("", "pods")
	removeOther := r.doing("kubectl delete mutatingwebhookconfiguration z")

	for _, f := range []fault{
		{code: "canary-failed", severity: "error", says: "no server is listening", plant: at("https://"+testenv.FreeAddress(), ""), cure: again},
		{code: "canary-failed", severity: "error", says: "does not trust", plant: at(serveWebhook(t, ca.Issue("127.0.0.1", testenv.Year), nil), ""), cure: again},
		{code: "canary-failed", severity: "error", says: "firewall", plant: at("https://"+blackHole.Addr().String(), "timeoutSeconds: 1"), cure: again},
		{code: "canary-not-injected", severity: "error", says: "Ignore", plant: at("https://"+testenv.FreeAddress(), "failurePolicy: Ignore"), cure: again},
		{code: "canary-not-injected", severity: "error", says: "z/z.example.com", plant: r.applying(configuration("Mutating", "z", stripper+", "+agents)), cure: removeOther},
		{code: "canary-failed", severity: "error", says: "another webhook", plant: r.applying(configuration("Mutating", "z", calls("gone")+agents)), cure: removeOther},
	} {
		f.prove(t, r.Cluster, "doctor")
	}

	findings, _ := kagenti(t, r.Cluster, "doctor", "--no-canary")
	assert.Len(t, findings.With("skipped"), 1)
	assert.Empty(t, r.kubectl("get", "pods", "-n", "default", "-o", "name"), "the canary is a dry run")
}

func TestDoctorBeforeTheInstallAndWithoutRights(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	findings, output := kagenti(t, r.Cluster, "doctor")
	require.Len(t, findings, 1)
	assert.Equal(t, "not-installed", findings[0].Code)
	assert.Zero(t, output.ExitCode)

	r.up("")
	assert.Equal(t, 2, r.Run(t.Context(), testenv.Helm4, "kagenti", "doctor", "absent").ExitCode)
	for _, command := range []string{"doctor", "certs", "audit"} {
		findings, _ = kagenti(t, r.Cluster, command, "--kube-as-user=nobody")
		assert.NotEmpty(t, findings, command)
		assert.Equal(t, findings, findings.With("skipped"), command)
	}
	assert.NotContains(t, r.Run(t.Context(), testenv.Helm4, "kagenti", "doctor", "--kube-as-user=nobody").Stdout, "✓")
}

func TestDoctorFindsAnInstallThatHelmDidNotMake(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	require.NoError(t, r.CreateNamespace(t.Context(), r.namespace, nil))
	r.apply(render(t, testenv.Helm3, r.baseValues()).Stdout)
	require.NoError(t, r.startServer(r.address).AwaitReady(t.Context()))
	output := r.Run(t.Context(), testenv.Helm3, "kagenti", "doctor", "--kube-context", "testenv")
	require.NoError(t, output.Err)
	assert.Contains(t, output.Stdout, "context testenv")
	assert.Contains(t, output.Stdout, "Helm has no record")
	assert.Contains(t, output.Stdout, "✓ a dry-run Pod gets its sidecars")
}
