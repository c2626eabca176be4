//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// The metadata of a Pod that registers its own client, and of one that is given a client's credentials.
const (
	selfRegisteringMetadata = `{labels: {kagenti.io/type: agent, kagenti.io/client-registration-inject: "true"}, ` +
		`annotations: {kagenti.io/outbound-ports-exclude: "5432; 8000-8010"}}`
	credentialsSecretMetadata = `{labels: {kagenti.io/type: agent}, ` +
		`annotations: {kagenti.io/keycloak-client-credentials-secret-name: client.v1}}`
)

const credentialsSecret = `---
apiVersion: v1
kind: Secret
metadata: {name: client.v1}
stringData: {client-id.txt: operator-id, client-secret.txt: operator-secret}
`

// agentJob is a Job whose app makes one outbound request as soon as it starts, and prints the response.
type agentJob struct {
	name string
	// The fields below are YAML in flow style. The last two may be empty.
	podMetadata        string
	podSecurityContext string
	volumeMount        string
}

// manifest gives the Pod a spire-agent-socket volume of its own, which stands in for the CSI driver.
func (j agentJob) manifest() string {
	securityContextLine := ""
	if j.podSecurityContext != "" {
		securityContextLine = "securityContext: " + j.podSecurityContext
	}
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {name: %s}
spec:
  backoffLimit: 0
  template:
    metadata: %s
    spec:
      restartPolicy: Never
      %s
      containers:
        - {name: app, image: %s, volumeMounts: [%s]}
      volumes:
        - {name: spire-agent-socket, emptyDir: {}}
        - {name: shared-data, emptyDir: {}}
`, j.name, j.podMetadata, securityContextLine, appImage(), j.volumeMount)
}

// awaitJobOutput waits for the Job to complete, and returns what its app printed.
func (r *release) awaitJobOutput(job agentJob) string {
	r.t.Helper()
	kubectl := "kubectl -n " + r.agentNamespace + " "
	wait := r.tryShell(kubectl + "wait --for=condition=Complete --timeout=2m job/" + job.name)
	allLogs := r.tryShell(kubectl + "logs --all-containers --prefix --ignore-errors job/" + job.name)
	require.NoError(r.t, wait.Err, allLogs.Stdout)
	return r.shell(kubectl + "logs job/" + job.name)
}

func TestInjectedPodsRun(t *testing.T) {
	r := installRelease(t, testenv.Helm4, "identity: {createServiceAccounts: true}")

	registers := agentJob{name: "registers", podMetadata: selfRegisteringMetadata}
	asRoot := agentJob{name: "as-root", podMetadata: selfRegisteringMetadata, podSecurityContext: "{runAsUser: 0}"}
	hasSecret := agentJob{
		name:        "has-secret",
		podMetadata: credentialsSecretMetadata,
		volumeMount: "{name: shared-data, mountPath: /shared, readOnly: true}",
	}
	manifest := credentialsSecret + registers.manifest() + asRoot.manifest() + hasSecret.manifest()
	_, err := r.Apply(t.Context(), r.agentNamespace, manifest)
	require.NoError(t, err)

	want := "proxied by uid 1337 as spiffe://test/agent with registered; token readable: true\n"
	assert.Equal(t, want, r.awaitJobOutput(registers))
	assert.Equal(t, want, r.awaitJobOutput(asRoot))
	want = "proxied by uid 1337 as operator-id with operator-secret; token readable: true\n" +
		"the app reads operator-secret\n"
	assert.Equal(t, want, r.awaitJobOutput(hasSecret))

	r.upgrade("featureGates: {combinedSidecar: true}")
	combined := agentJob{name: "combined", podMetadata: selfRegisteringMetadata}
	_, err = r.Apply(t.Context(), r.agentNamespace, combined.manifest())
	require.NoError(t, err, "the configuration is live the instant after helm upgrade --wait")
	want = "proxied by uid 1337 as " + r.agentNamespace + "/combined with registered; token readable: true\n"
	assert.Equal(t, want, r.awaitJobOutput(combined))
}
