//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// job is an agent that dials out at once. Its own spire-agent-socket stands in for the CSI driver.
func job(name, metadata, podSpec, mounts string) string {
	return fmt.Sprintf(`---
{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {backoffLimit: 0, template: {metadata: {%s},
  spec: {restartPolicy: Never, containers: [{name: app, image: %s, volumeMounts: [%s]}], %s
    volumes: [{name: spire-agent-socket, emptyDir: {}}, {name: shared-data, emptyDir: {}}]}}}}
`, name, metadata, image("app"), mounts, podSpec)
}

const (
	registers   = `labels: {kagenti.io/type: agent, kagenti.io/client-registration-inject: "true"}, annotations: {kagenti.io/outbound-ports-exclude: "5432; 8000-8010"}`
	hasSecret   = `labels: {kagenti.io/type: agent}, annotations: {kagenti.io/keycloak-client-credentials-secret-name: client.v1}`
	credentials = "---\n{apiVersion: v1, kind: Secret, metadata: {name: client.v1}, stringData: {client-id.txt: operator-id, client-secret.txt: operator-secret}}\n"
)

// completes returns what the Job's app printed.
func (r *release) completes(job string) string {
	r.t.Helper()
	output := r.try("kubectl -n " + r.agents + " wait --for=condition=Complete --timeout=2m job/" + job)
	logs := r.try("kubectl -n " + r.agents + " logs --all-containers --prefix --ignore-errors job/" + job)
	require.NoError(r.t, output.Err, logs.Stdout)
	return r.sh("kubectl -n " + r.agents + " logs job/" + job)
}

func TestInjectedPodsRun(t *testing.T) {
	r := install(t, testenv.Helm4, "identity: {createServiceAccounts: true}")
	_, err := r.Apply(t.Context(), r.agents, credentials+
		job("registers", registers, "", "")+
		job("as-root", registers, "securityContext: {runAsUser: 0},", "")+
		job("has-secret", hasSecret, "", "{name: shared-data, mountPath: /shared, readOnly: true}"))
	require.NoError(t, err)
	for _, job := range []string{"registers", "as-root"} {
		assert.Equal(t, "proxied by uid 1337 as spiffe://test/agent with registered; token readable: true\n", r.completes(job))
	}
	assert.Equal(t, "proxied by uid 1337 as operator-id with operator-secret; token readable: true\nthe app reads operator-secret\n", r.completes("has-secret"))

	r.upgrade("featureGates: {combinedSidecar: true}", "")
	_, err = r.Apply(t.Context(), r.agents, job("combined", registers, "", ""))
	require.NoError(t, err, "the configuration is live the instant after helm upgrade --wait")
	assert.Equal(t, "proxied by uid 1337 as "+r.agents+"/combined with registered; token readable: true\n", r.completes("combined"))
}

func TestHelmTestDoctorAndUninstall(t *testing.T) {
	r := install(t, testenv.Helm3, "networkPolicy: {enabled: true}")
	r.sh("kubectl label namespace " + namespace + " pod-security.kubernetes.io/enforce=restricted --overwrite")
	for _, r.helm = range []testenv.Tool{testenv.Helm3, testenv.Helm4} {
		r.sh("helm test " + name + " -n " + namespace)
	}
	r.eventually(func(t *assert.CollectT) {
		findings, _, err := r.Kagenti(r.t.Context(), r.helm, "doctor")
		require.NoError(t, err)
		assert.Empty(t, findings)
	})
	for _, pod := range r.settled() {
		assert.Contains(t, r.sh("helm kagenti certs"), "handshake with Pod "+pod)
	}

	// The server makes a deleted Secret again, and that one must go too.
	r.sh("kubectl delete secret " + name + "-ca -n " + namespace)
	r.eventually(func(t *assert.CollectT) { assert.Len(t, r.authorities(t), 2) })
	r.sh("helm uninstall " + name + " -n " + namespace)
	r.eventually(func(t *assert.CollectT) {
		assert.Empty(t, r.try("kubectl get all,secrets,roles,rolebindings,pdb,networkpolicies -n "+namespace+" -o name").Stdout)
		assert.NotContains(t, r.try("kubectl get configmaps,serviceaccounts,clusterroles,clusterrolebindings,mutatingwebhookconfigurations -A -o name").Stdout, name)
	})
	r.sh("kubectl get crd agentruntimes.agent.kagenti.dev")
}
