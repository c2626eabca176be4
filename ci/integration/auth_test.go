package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/crds/auth"
)

const (
	requireAuthAnnotation = "kagenti.io/require-auth"
	// plannerAuth is a spec.auth with plannerRules.
	plannerAuth = "{inbound: {allow: [{serviceAccounts: [team1/planner]}]}}"
)

var plannerRules = []auth.Rule{{ServiceAccounts: []string{"team1/planner"}}}

// podRuntime returns an AgentRuntime for a bare Pod. The fields of its spec are YAML, with commas between them.
func podRuntime(name, pod, fields string) string {
	return fmt.Sprintf(`---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata:
  name: %s
spec: {type: agent, targetRef: {apiVersion: v1, kind: Pod, name: %s}, %s}
`, name, pod, fields)
}

func agentNamed(name string) *corev1.Pod {
	pod := agentPod()
	pod.Name = name
	return pod
}

// withRuntime gives the Pod a name of its own, and an AgentRuntime with those fields, which the server has seen.
func (r *release) withRuntime(pod *corev1.Pod, fields string) *corev1.Pod {
	r.t.Helper()
	pod.Name = uniqueObjectName("agent")
	r.apply(podRuntime(pod.Name, pod.Name, fields))
	r.awaitRuntimes()
	return pod
}

// hasPlannerRules is a check for release.eventually.
func hasPlannerRules(t *assert.CollectT, pod *corev1.Pod) {
	assert.Equal(t, plannerRules, proxyConfigOf(t, pod).Allow)
}

func TestRulesReachTheProxyFromEachSource(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	r.up(fmt.Sprintf(`
defaults:
  auth:
    audiences: [playground]
    allow: [{serviceAccounts: [default/*]}]
  overrides:
    - name: system
      namespaces: [%s]
      selector: {matchLabels: {tier: system}}
      auth: {allow: [{serviceAccounts: [kube-system/default]}]}
`, r.name))
	ownNamespace := fmt.Sprintf("auth: {inbound: {allow: [{serviceAccounts: [%s/default]}]}}", r.name)

	tests := []struct {
		name string
		pod  *corev1.Pod
		// wantAllowed is the one namespace whose token gets in.
		wantAllowed string
	}{
		{name: "the defaults", pod: agentPod(), wantAllowed: "default"},
		{name: "an override", pod: podWith(agentLabel+", tier: system", ""), wantAllowed: "kube-system"},
		{name: "an AgentRuntime", pod: r.withRuntime(podWith(agentLabel+", tier: system", ""), ownNamespace), wantAllowed: r.name},
		{
			name:        "the defaults under an AgentRuntime without rules",
			pod:         r.withRuntime(agentPod(), "auth: {inbound: {preserveHost: true}}"),
			wantAllowed: "default",
		},
		{name: "an AgentRuntime's empty list", pod: r.withRuntime(agentPod(), "auth: {inbound: {allow: []}}")},
	}
	for _, test := range tests {
		r.subtest(test.name, func(t *testing.T) {
			a := r.startReadyAgent(test.pod)
			for _, namespace := range []string{"default", "kube-system", r.name} {
				want := "403 caller-not-allowed"
				if namespace == test.wantAllowed {
					want = passed
				}
				assert.Equal(t, want, a.outcomeWith(r.token(namespace, a.audience)), namespace)
				assert.Equal(t, want, a.outcomeWith(r.token(namespace, "playground")), namespace)
			}
		})
	}
}

func TestAnAgentRuntimeSetsAudiencesAndOpenPaths(t *testing.T) {
	r := install(t, "defaults: {auth: {audiences: [replaced]}}")
	a := r.startReadyAgent(r.withRuntime(agentPod(), `
  identity: {allowedAudiences: [upstream]},
  auth: {inbound: {audiences: [playground], publicURL: "https://tools.example/mcp", openPaths: [/metrics]}}`))

	for _, audience := range []string{a.audience, "upstream", "playground", "https://tools.example/mcp"} {
		assert.Equal(t, passed, a.outcomeWith(r.token(r.name, audience)), audience)
	}
	assert.Equal(t, "401 wrong-audience", a.outcomeWith(r.token(r.name, "replaced")))
	assert.Equal(t, passed, a.outcome(http.MethodGet, "/metrics", ""))
	assert.Equal(t, "401 no-token", a.outcome(http.MethodGet, "/healthz", ""))
}

// createAsWritten uses neither server-side apply nor kubectl's strict validation, as a controller would.
func (r *release) createAsWritten(manifest string) error {
	r.t.Helper()
	objects, err := testenv.ParseManifest(manifest)
	require.NoError(r.t, err)
	for _, object := range objects {
		if err := client.NewNamespacedClient(r.Client, r.name).Create(r.t.Context(), object); err != nil {
			return err
		}
	}
	return nil
}

func TestTheCRDRejectsInvalidAuthByVersion(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	// Each spec.auth maps to the path in the error.
	tests := map[string]string{
		"{}":                                                             "",
		"{inbound: {}}":                                                  ".inbound",
		"{inbound: {allow: {clients: [a]}}}":                             ".inbound.allow",
		"{inbound: {allow: [{}]}}":                                       ".inbound.allow[0]",
		"{inbound: {allow: [null]}}":                                     ".inbound.allow[0]",
		"{inbound: {allow: [{clients: []}]}}":                            ".inbound.allow[0].clients",
		"{inbound: {allow: [{clients: a}]}}":                             ".inbound.allow[0].clients",
		"{inbound: {allow: [{subjects: ['']}]}}":                         ".inbound.allow[0].subjects[0]",
		"{inbound: {allow: [{scopes: [null]}]}}":                         ".inbound.allow[0].scopes[0]",
		"{inbound: {allow: [{serviceAccounts: [planner]}]}}":             ".inbound.allow[0].serviceAccounts[0]",
		"{inbound: {publicURL: tools.example}}":                          ".inbound.publicURL",
		"{inbound: {openPaths: [metrics]}}":                              ".inbound.openPaths[0]",
		"{inbound: {preserveHost: 'true'}}":                              ".inbound.preserveHost",
		"{outbound: []}":                                                 ".outbound",
		"{outbound: [{audiences: [a]}]}":                                 ".outbound[0].destination",
		"{outbound: [{destination: {host: 'tool:80'}, audiences: [a]}]}": ".outbound[0].destination.host",
		"{outbound: [{destination: {host: tool}, action: skip}]}":        ".outbound[0].action",
	}
	for spec, path := range tests {
		err := r.createAsWritten(podRuntime("invalid", "probe", "auth: "+spec))
		assert.ErrorContains(t, err, "spec.auth"+path+": ", spec)
	}
}

// authMistakes are those that the CRD lets through. If the API server dropped them, a wider rule would be left.
var authMistakes = []struct {
	fields string
	// path is in the refusal.
	path string
}{
	{"auth: null", "spec.auth"},
	{"auth: {inbond: {allow: []}}", "spec.auth.inbond"},
	{"auth: {inbound: null, outbound: [{destination: {host: a}, audiences: [a]}]}", "spec.auth.inbound"},
	{"auth: {inbound: {preserveHost: true, allow: null}}", "spec.auth.inbound.allow"},
	{"auth: {inbound: {preserveHost: true, Allow: []}}", "spec.auth.inbound.Allow"},
	{"auth: {inbound: {preserveHost: true, openPaths: null}}", "spec.auth.inbound.openPaths"},
	{"auth: {inbound: {allow: [{scopes: [a], client: [b]}]}}", "spec.auth.inbound.allow[0].client"},
	{"auth: {inbound: {allow: [{scopes: [a], clients: null}]}}", "spec.auth.inbound.allow[0].clients"},
	{"auth: {inbound: {allow: [{scopes: [a], claims: null}]}}", "spec.auth.inbound.allow[0].claims"},
	{"auth: {inbound: {allow: [{claims: {team: [a], role: null}}]}}", "spec.auth.inbound.allow[0].claims.role"},
	{"auth: {inbound: {allow: [{claims: {team: [a], role: []}}]}}", "allow[0].claims.role"},
	{"auth: {inbound: {allow: [{claims: {role: admin}}]}}", "spec.auth"},
	{"auth: {outbound: [{destination: {host: a}, audiences: [a], scope: [b]}]}", "spec.auth.outbound[0].scope"},
	{"auth: {outbound: [{destination: {host: a}, audiences: [a], tls: null}]}", "spec.auth.outbound[0].tls"},
	{"auth: {outbound: [{destination: {host: a, port: 80}, audiences: [a]}]}", "spec.auth.outbound[0].destination.port"},
	{"inbound: {allow: []}", "spec.inbound"},
}

func TestAMistakeUnderAuthIsStoredAndRefusesThePodByVersion(t *testing.T) {
	r := install(t, "")
	withHelm := func(helm testenv.Tool) func(string) error {
		return func(manifest string) error {
			chart := chartOf(t, manifest)
			return r.Run(t.Context(), helm, "install", helm.Bundle, chart, "--namespace", r.name).Err
		}
	}
	withKubectl := func(args ...string) func(string) error {
		return func(manifest string) error {
			return r.Pipe(t.Context(), manifest, testenv.Kubectl, append(args, "-n", r.name, "-f", "-")...).Err
		}
	}
	// An upgrade with Helm 3 is not among these. It sends a merge patch, so no null reaches the cluster.
	writers := map[string]func(manifest string) error{
		"create":            r.createAsWritten,
		"client-side-apply": withKubectl("apply"),
		"server-side-apply": withKubectl("apply", "--server-side"),
		"helm3":             withHelm(testenv.Helm3),
		"helm4":             withHelm(testenv.Helm4),
	}
	for writer, write := range writers {
		r.subtest(writer, func(t *testing.T) {
			var manifest strings.Builder
			for i, mistake := range authMistakes {
				name := fmt.Sprint(writer, "-", i)
				manifest.WriteString(podRuntime(name, name, mistake.fields))
			}
			require.NoError(t, write(manifest.String()))
			r.awaitRuntimes()

			for i, mistake := range authMistakes {
				_, err := r.dryRun(agentNamed(fmt.Sprint(writer, "-", i)))
				require.ErrorContains(t, err, "[invalid-auth]", mistake.fields)
				assert.ErrorContains(t, err, mistake.path+":", mistake.fields)
			}
		})
	}

	r.subtest("other workloads are left alone", func(t *testing.T) {
		assert.Empty(t, warningsOf(t, r.admit(agentPod())))
	})
}

func TestAuthInAnAgentRuntimeThatLosesRefusesThePod(t *testing.T) {
	r := install(t, "")

	r.subtest("to an older one", func(t *testing.T) {
		// Within one second, the first name wins.
		r.apply(agentRuntime("first", "v1", "Pod", "probe") + podRuntime("second", "probe", "auth: "+plannerAuth))
		r.awaitDenial(agentPod(), "[auth-ignored]")

		r.kubectl("delete", "agentruntime", "first")
		r.eventually(agentPod(), hasPlannerRules)

		r.apply(agentRuntime("third", "v1", "Pod", "probe"))
		r.awaitRuntimes()
		admitted := r.admit(agentPod())
		assert.Equal(t, plannerRules, proxyConfigOf(t, admitted).Allow)
		assert.Equal(t, []string{"duplicate-agent-runtime"}, warningsOf(t, admitted), "a loser without auth only warns")
	})
	r.subtest("to one nearer the top", func(t *testing.T) {
		r.apply(agentRuntime("of-the-job", "batch/v1", "Job", "nightly-run") + "  auth: " + plannerAuth + "\n")
		r.apply(agentRuntime("of-the-cronjob", "batch/v1", "CronJob", "nightly"))
		r.awaitRuntimes()
		r.apply("{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: '@yearly', " +
			"jobTemplate: {spec: {template: " + template("nightly", "restartPolicy: Never") + "}}}}")
		r.kubectl("create", "job", "nightly-run", "--from=cronjob/nightly")

		r.awaitFailedCreate("nightly-run", "[auth-ignored]")
		assert.Empty(t, r.kubectl("get", "pods", "-o", "name"))
	})
}

// awaitFailedCreate waits for the event in which a controller, named by a prefix, reports that its Pod was refused.
func (r *release) awaitFailedCreate(controller, message string) {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		var events corev1.EventList
		require.NoError(t, r.Client.List(r.t.Context(), &events, client.InNamespace(r.name)))
		var messages strings.Builder
		for _, event := range events.Items {
			if strings.HasPrefix(event.InvolvedObject.Name, controller) {
				messages.WriteString(event.Message)
			}
		}
		assert.Contains(t, messages.String(), message)
	})
}

func TestRequireAuthRefusesThePodUnderACRDThatDropsAuth(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up("")
	pod := agentAnnotated(requireAuthAnnotation, "true")
	runtime := podRuntime("rules", "probe", "auth: "+plannerAuth)

	// The platform's CRD knows no auth, and keeps no unknown field.
	const spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec"
	r.kubectl("patch", "crd", crdName, "--type=json", "--patch", fmt.Sprintf(`[
		{"op": "remove", "path": "%[1]s/properties/auth"},
		{"op": "remove", "path": "%[1]s/x-kubernetes-preserve-unknown-fields"}]`, spec))
	eventually(t, func(t *assert.CollectT) {
		r.kubectl("delete", "agentruntime", "rules", "--ignore-not-found")
		require.NoError(t, r.createAsWritten(runtime))
		assert.Empty(t, r.kubectl("get", "agentruntime", "rules", "-o", "jsonpath={.spec.auth}"))
	})
	r.awaitRuntimes()

	_, err := r.dryRun(pod)
	require.ErrorContains(t, err, "[auth-missing]")
	assert.Nil(t, proxyConfigOf(t, r.admit(agentPod())).Allow, "without the annotation, nothing shows that rules were meant")

	r.mustUpgrade("", "--force-conflicts")
	// A watch that is open still drops the field for a moment, so the server must list again.
	r.applyWhenServed(runtime)
	r.eventually(pod, hasPlannerRules)
}

func TestAReplicaThatCannotWatchAgentRuntimesRefusesPods(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up("")
	r.awaitRuntimes()
	user := "system:serviceaccount:" + r.namespace + ":" + r.name

	// An open watch outlives its permission, so the API server restarts.
	r.kubectl("patch", "clusterrole", r.name, "--type=json", "--patch", `[
		{"op": "test", "path": "/rules/0/resources", "value": ["agentruntimes"]},
		{"op": "remove", "path": "/rules/0"}]`)
	r.KillAPIServer()
	require.NoError(t, r.StartAPIServer(t.Context()))
	r.assertForbidden(user, "list agentruntimes")
	r.applyWhenServed(podRuntime("unseen", "probe", "auth: "+plannerAuth))

	_, err := r.dryRun(agentPod())
	require.ErrorContains(t, err, "[agent-runtimes-unknown]")

	r.mustUpgrade("", "--force-conflicts")
	var admitted *corev1.Pod
	r.eventually(agentPod(), func(_ *assert.CollectT, pod *corev1.Pod) { admitted = pod })
	assert.Equal(t, plannerRules, proxyConfigOf(t, admitted).Allow, "in the first Pod that is admitted")
}

func TestAPodThatRequiresAuthCannotTurnItsProxyOff(t *testing.T) {
	r := install(t, "")
	pod := r.withRuntime(agentAnnotated(requireAuthAnnotation, "true"), "auth: "+plannerAuth)
	r.admit(pod)

	pod.Labels["kagenti.io/envoy-proxy-inject"] = "false"
	_, err := r.dryRun(pod)

	assert.ErrorContains(t, err, "[auth-missing]")
}

func TestARestoredPodGetsTodaysRules(t *testing.T) {
	r := install(t, "")
	withoutRules := r.admit(agentPod())
	r.apply(podRuntime("rules", "probe", "auth: {inbound: {allow: [{serviceAccounts: [team1/*]}]}}"))
	r.awaitRuntimes()
	withWiderRules := r.admit(agentAnnotated(requireAuthAnnotation, "true"))

	r.apply(podRuntime("rules", "probe", "auth: "+plannerAuth))
	r.awaitRuntimes()
	for _, backup := range []*corev1.Pod{withoutRules, withWiderRules} {
		assert.Equal(t, plannerRules, proxyConfigOf(t, r.admit(backup)).Allow)
	}

	// A restore may bring the Pod before its AgentRuntime.
	r.kubectl("delete", "agentruntime", "rules")
	r.awaitDenial(withWiderRules, "[auth-missing]")
}
