package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// anyKind is a CRD that stores whatever it is given.
func anyKind(group, kind string) string {
	plural := strings.ToLower(kind) + "s"
	if stem, endsInY := strings.CutSuffix(plural, "ys"); endsInY {
		plural = stem + "ies"
	}
	return fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.%s}, spec: {group: %[2]s, scope: Namespaced, names: {kind: %s, plural: %[1]s},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
`, plural, group, kind)
}

func TestTheEarlierChartsValuesInstall(t *testing.T) {
	t.Parallel()
	require.NoError(t, render(t, testenv.Helm3, readFile(t, "ci", "integration", "testdata", "earlier-values.yaml")).Err)
	findings, _ := kagenti(t, offline(t), "validate", "-f", "testdata/earlier-values.yaml")
	assert.Empty(t, findings.With("error"))
	var unused []string
	for _, f := range findings.With("no-effect") {
		unused = append(unused, f.Object)
	}
	assert.Subset(t, unused, []string{"leaderElection", "service.targetPort", "webhook.certPath", "defaults.tokenExchange", "featureGates.perWorkloadConfigResolution"})
}

func TestUpgradeFromTheEarlierChart(t *testing.T) {
	t.Parallel()
	for _, helm := range []testenv.Tool{testenv.Helm3, testenv.Helm4} {
		r := newRelease(t, ownPlane(t))
		r.apply(anyKind("cert-manager.io", "Certificate") + anyKind("cert-manager.io", "Issuer"))
		require.NoError(t, r.Run(t.Context(), helm, "install", r.name, "testdata/earlier-chart").Err)
		r.kubectl("label", "namespace", r.name, "kagenti-enabled=true")
		r.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: old, labels: {kagenti.io/managed-by: webhook}}}")
		// cert-manager's part: the Secret now, and caBundle below.
		ca := testenv.NewCA("cert-manager", testenv.Year)
		r.apply(tlsSecret(r.namespace, "kagenti-webhook-tls", ca.Issue("127.0.0.1", testenv.Year)))

		upgrade := func(files ...string) testenv.Output {
			files = append(files, tempFile(t, r.baseValues()))
			return r.Run(t.Context(), helm, "upgrade", r.name, testenv.Path("chart"), "--reset-values", "-f", strings.Join(files, ","))
		}
		require.ErrorContains(t, upgrade().Err, "would delete Namespace kagenti-webhook-system")
		require.NoError(t, upgrade(testenv.Path("docs", "examples", "from-earlier-chart.yaml"), "testdata/earlier-values.yaml").Err)
		r.kubectl("patch", "mutatingwebhookconfiguration", r.name, "-p", `{"webhooks":[{"name":"inject.kagenti.io","clientConfig":{"caBundle":"`+encoded(ca.PEM())+`"}}]}`)
		require.NoError(t, r.startServer(r.address).AwaitReady(t.Context()))

		assert.Equal(t, "Active", r.kubectl("get", "namespace", r.namespace, "-o", "jsonpath={.status.phase}"))
		assert.Equal(t, r.name, r.kubectl("get", "mutatingwebhookconfigurations", "-o", "jsonpath={.items[*].metadata.name}"))
		r.apply(deployment("old", ""))
		pod := r.pods("app=old", 1)[0]
		assert.Equal(t, []string{"proxy-init"}, initNames(&pod), "the others are ordinary containers")
		assert.Len(t, pod.Spec.Containers, 4)
		assert.Equal(t, new(int64(0)), pod.Spec.SecurityContext.FSGroup)
		assert.Equal(t, "old", pod.Spec.ServiceAccountName, "so its SPIFFE ID stays")
		r.kubectl("label", "namespace", r.name, "kagenti-enabled-")
		r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) { assert.Empty(t, initNames(pod)) })
	}
}
