package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const earlierValuesFile = "testdata/earlier-values.yaml"

func TestTheEarlierChartsValuesInstall(t *testing.T) {
	t.Parallel()
	values := readFile(t, "ci", "integration", earlierValuesFile)
	require.NoError(t, render(t, testenv.Helm3, values).Err)

	findings, _ := kagenti(t, offline(t), "validate", "-f", earlierValuesFile)
	assert.Empty(t, findings.With("error"))

	var unusedKeys []string
	for _, finding := range findings.With("no-effect") {
		unusedKeys = append(unusedKeys, finding.Object)
	}
	assert.Subset(t, unusedKeys, []string{
		"leaderElection",
		"service.targetPort",
		"webhook.certPath",
		"defaults.tokenExchange",
		"featureGates.perWorkloadConfigResolution",
	})
}

// earlierServiceAccount is what the earlier webhook created for a workload named old.
const earlierServiceAccount = `
apiVersion: v1
kind: ServiceAccount
metadata:
  name: old
  labels:
    kagenti.io/managed-by: webhook
`

// With the migration's example values, agents must get what the earlier webhook gave them.
func TestUpgradeFromTheEarlierChart(t *testing.T) {
	t.Parallel()
	for _, helm := range supportedHelmVersions {
		t.Run(helm.Bundle, func(t *testing.T) {
			r := newRelease(t, ownPlane(t))
			r.helm = helm
			r.apply(certManagerCRDs())
			require.NoError(t, r.Run(t.Context(), helm, "install", r.name, "testdata/earlier-chart").Err)
			r.kubectl("label", "namespace", r.name, "kagenti-enabled=true")
			r.apply(earlierServiceAccount)

			// The test does cert-manager's part: the Secret here, and caBundle after the upgrade.
			ca := testenv.NewCA("cert-manager", testenv.Year)
			r.apply(tlsSecret(r.namespace, "kagenti-webhook-tls", ca.Issue("127.0.0.1", testenv.Year)))

			// The earlier release holds its Namespace, so an upgrade with the default values is refused.
			refusal := r.upgradeEarlierRelease()
			require.ErrorContains(t, refusal.Err, "would delete Namespace kagenti-webhook-system")

			migrationValuesFile := testenv.Path("docs", "examples", "from-earlier-chart.yaml")
			require.NoError(t, r.upgradeEarlierRelease(migrationValuesFile, earlierValuesFile).Err)
			const caBundlePatch = `{"webhooks": [{"name": "inject.kagenti.io", "clientConfig": {"caBundle": %q}}]}`
			r.kubectl("patch", "mutatingwebhookconfiguration", r.name,
				"--patch", fmt.Sprintf(caBundlePatch, encoded(ca.PEM())))
			r.startReadyServer(r.address)

			// The Namespace stays, and the earlier webhook configuration is gone.
			assert.Equal(t, "Active", r.kubectl("get", "namespace", r.namespace, "-o", "jsonpath={.status.phase}"))
			names := r.kubectl("get", "mutatingwebhookconfigurations", "-o", "jsonpath={.items[*].metadata.name}")
			assert.Equal(t, r.name, names)

			r.apply(deployment("old", ""))
			pod := r.pods("app=old", 1)[0]
			assert.Equal(t, []string{"proxy-init"}, initNames(&pod), "the other sidecars are ordinary containers")
			assert.Len(t, pod.Spec.Containers, 4)
			assert.Equal(t, ptr.To[int64](0), pod.Spec.SecurityContext.FSGroup)
			assert.Equal(t, "old", pod.Spec.ServiceAccountName, "the SPIFFE ID depends on it")

			// A namespace must still opt in with its label.
			r.kubectl("label", "namespace", r.name, "kagenti-enabled-")
			r.eventually(agentPod(), hasNoSidecars)
		})
	}
}

// upgradeEarlierRelease upgrades to our chart. The earlier release is recorded in the namespace "default",
// where upgrade would not find it.
func (r *release) upgradeEarlierRelease(valuesFiles ...string) testenv.Output {
	args := []string{"upgrade", r.name, testenv.Path("chart"), "--reset-values"}
	for _, file := range valuesFiles {
		args = append(args, "--values", file)
	}
	args = append(args, "--values", tempFile(r.t, r.baseValues()))
	return r.Run(r.t.Context(), r.helm, args...)
}
