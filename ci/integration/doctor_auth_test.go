package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	rulesAreRequired = `kagenti.io/require-auth: "true"`
	onlyThePlanner   = "inbound: {allow: [{serviceAccounts: [team2/planner]}]}"
)

// authFor returns an AgentRuntime that has its target's name, and the inside of that spec.auth.
func authFor(apiVersion, kind, target, auth string) string {
	return fmt.Sprintf(`---
{apiVersion: agent.kagenti.dev/v1alpha1, kind: AgentRuntime, metadata: {name: %[3]s},
 spec: {type: agent, targetRef: {apiVersion: %[1]s, kind: %[2]s, name: %[3]s}, auth: {%[4]s}}}
`, apiVersion, kind, target, auth)
}

// setToolAuth gives Deployment tool that spec.auth, and waits until the server has seen it.
func (r *release) setToolAuth(auth string) {
	r.t.Helper()
	r.apply(authFor("apps/v1", "Deployment", "tool", auth))
	r.awaitRuntimes()
}

// withGuardedTool is healthy with one more agent, which requires its rules and has them.
func withGuardedTool(t *testing.T, values string) *release {
	t.Helper()
	r := healthy(t, values)
	r.setToolAuth(onlyThePlanner)
	// No Pod becomes ready without a node, so a rolling update would keep the old Pod for ever.
	r.apply(agentWith("tool", agentLabel, rulesAreRequired) + "  strategy: {type: Recreate}\n")
	r.awaitNoFindings("doctor")
	return r
}

func TestDoctorFindsRulesThatAreNotEnforced(t *testing.T) {
	r := withGuardedTool(t, "")
	restoreRules := func() { r.setToolAuth(onlyThePlanner) }
	const nobody = "inbound: {allow: []}"

	r.testFaults("doctor", []fault{
		{
			code:      "rules-outdated",
			severity:  "error",
			mentions:  "allows serviceAccounts team2/planner",
			introduce: func() { r.setToolAuth(nobody) },
			restore: func() {
				restoreRules()
				r.kubectl("delete", "pods", "-l", "app=tool")
			},
		},
		{
			code:      "auth-not-required",
			severity:  "warning",
			introduce: r.patching("deployment/tool", `{"spec": {"template": {"metadata": {"annotations": {"kagenti.io/require-auth": null}}}}}`),
		},
		{
			code:      "invalid-auth",
			severity:  "error",
			mentions:  "spec.auth.inbound.alow",
			introduce: r.patching("agentruntime/tool", `{"spec": {"auth": {"inbound": {"alow": []}}}}`),
			fix:       r.patching("agentruntime/tool", `{"spec": {"auth": {"inbound": {"alow": null}}}}`),
		},
		{
			code:      "auth-missing",
			severity:  "error",
			introduce: r.runningKubectl("delete agentruntime tool"),
			fix:       restoreRules,
		},
		{
			code:      "auth-ignored",
			severity:  "error",
			introduce: r.applying(strings.Replace(authFor("apps/v1", "Deployment", "tool", nobody), "{name: tool}", "{name: twin}", 1)),
			fix:       r.runningKubectl("delete agentruntime twin"),
		},
		{
			code:      "runtime-target-missing",
			severity:  "error",
			introduce: r.applying(authFor("apps/v1", "Deployment", "absent", nobody)),
			fix:       r.runningKubectl("delete agentruntime absent"),
		},
		{
			code:     "auth-unenforced",
			severity: "error",
			introduce: r.applying(authFor("apps/v1", "Deployment", "bare", nobody) +
				agentWith("bare", agentLabel+", kagenti.io/inject: disabled", rulesAreRequired)),
			fix: r.runningKubectl("delete deployment/bare agentruntime/bare --cascade=foreground"),
		},
		{
			code:     "route-audience-refused",
			severity: "warning",
			mentions: "accepts only " + r.name + "/tool",
			introduce: func() {
				r.kubectl("expose", "deployment", "tool")
				r.patching("agentruntime/weather-agent", `{"spec": {"auth": {"outbound": [{"destination": {"host": "tool"}, "audiences": ["tool"]}]}}}`)()
			},
			fix: r.patching("agentruntime/weather-agent", `{"spec": {"auth": null}}`),
		},
	})

	r.subtest("status and restart see looser rules", func(t *testing.T) {
		r.setToolAuth("inbound: {allow: [{serviceAccounts: [team2/*]}]}")
		defer restoreRules()

		status := r.Run(t.Context(), r.helm, "kagenti", "status", "-n", r.name).Stdout
		assert.Contains(t, status, r.name+"/tool\n    allow: serviceAccounts team2/planner\n")
		assert.Contains(t, status, "allow: serviceAccounts team2/planner -> serviceAccounts team2/*")

		output := r.restart("--dry-run")
		assert.Equal(t, 1, output.ExitCode)
		assert.Contains(t, output.Stdout, "rules-loosened")
	})
	r.subtest("the dry run of a Pod with a generated name finds its rules", func(t *testing.T) {
		r.apply(authFor("v1", "Pod", "generated", onlyThePlanner))
		r.awaitRuntimes()
		pod := agentPod()
		pod.Name = ""
		pod.GenerateName = "generated-"
		pod.Annotations = map[string]string{"kagenti.io/require-auth": "true"}
		name := r.createPod(pod).Name
		defer r.kubectl("delete", "pod/"+name, "agentruntime/generated")

		for _, object := range []string{"pod/" + name, "deployment/tool"} {
			output := r.Run(t.Context(), r.helm, "kagenti", "explain", object, "-n", r.name)
			require.NoError(t, output.Err, output.Stdout)
			assert.Regexp(t, `✓ dry run(?s).*callers +serviceAccounts team2/planner`, output.Stdout)
		}
	})
}

func TestDoctorReadsTheNamespacesRoutes(t *testing.T) {
	r := healthyWithCredentials(t, "")
	routes := func(entry string) func() {
		return r.applying(`{apiVersion: v1, kind: ConfigMap, metadata: {name: authproxy-routes}, data: {routes.yaml: "[` + entry + `]"}}`)
	}
	r.testFaults("doctor", []fault{{
		code:      "invalid-routes",
		severity:  "error",
		mentions:  "targetAudience",
		introduce: routes("{host: tool, targetAudience: tool}"),
		fix:       routes("{host: tool, target_audience: tool}"),
	}})
}

// setAuthSchema replaces what the CRD has for spec.auth, or removes it if the schema is empty.
// Like the platform's, the CRD then drops the fields of spec that it does not know.
func (r *release) setAuthSchema(crd, schema string) {
	const spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec"
	auth := `{op: remove, path: ` + spec + `/properties/auth}`
	if schema != "" {
		auth = `{op: add, path: ` + spec + `/properties/auth, value: ` + schema + `}`
	}
	r.kubectl("patch", "crd", crd, "--type=json",
		"--patch", `[`+auth+`, {op: add, path: `+spec+`/x-kubernetes-preserve-unknown-fields, value: null}]`)
}

func TestDoctorFindsACRDThatDropsRules(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	require.NoError(t, installCRD(t.Context(), r.Cluster))
	rossoctlCRD := inRossoctlGroup(readFile(t, "crds", "agent.kagenti.dev_agentruntimes.yaml"))
	require.NoError(t, r.Pipe(t.Context(), rossoctlCRD, testenv.Kubectl, "create", "-f", "-").Err)
	r.up("rossoctl: {enabled: true}")
	r.awaitNoFindings("doctor")

	const onlyOutbound = "{type: object, properties: {outbound: {type: array, items: {type: string}}}}"
	r.testFaults("doctor", []fault{{
		name:      "Rossoctl's, which nobody uses",
		code:      "crd-drops-auth",
		severity:  "info",
		mentions:  "drops spec.auth.inbound from",
		introduce: func() { r.setAuthSchema(inRossoctlGroup(crdName), onlyOutbound) },
	}})

	// applyRules returns what the API server has stored of them.
	applyRules := func(t require.TestingT) string {
		manifest := authFor("apps/v1", "Deployment", "tool", onlyThePlanner)
		output := r.Pipe(context.Background(), manifest, testenv.Kubectl,
			"apply", "-n", r.name, "-f", "-", "--validate=false", "-o", "jsonpath={.spec.auth}")
		require.NoError(t, output.Err)
		return output.Stdout
	}
	r.setAuthSchema(crdName, "")
	eventually(t, func(t *assert.CollectT) { assert.Empty(t, applyRules(t)) })
	found := r.awaitFinding("doctor", fault{code: "crd-drops-auth", severity: "error", mentions: "drops spec.auth from"})

	shell(t, r.Cluster, found.Command)
	eventually(t, func(t *assert.CollectT) { assert.Contains(t, applyRules(t), "team2/planner") })
	r.apply(agentWith("tool", agentLabel, rulesAreRequired))
	assert.Contains(t, envOf(&r.pods("app=tool", 1)[0], "authbridge-proxy", "KAGENTI_PROXY_CONFIG"), "team2/planner")
	r.awaitNoFindings("doctor")
}
