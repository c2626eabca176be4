package integration

import (
	"strings"
	"testing"
)

// nodeWithoutNativeSidecars has a kubelet from before native sidecars were on by default.
const nodeWithoutNativeSidecars = `
apiVersion: v1
kind: Node
metadata:
  name: old
status:
  nodeInfo:
    kubeletVersion: v1.28.9
`

// The doctor looks at the server's replicas only when the webhook has no URL, and so is called by its Service.
const (
	valuesWithUnscheduledReplicas = `
replicaCount: 2
webhook:
  url: ""
`
	valuesWithAbsentServiceAccount = `
replicaCount: 1
webhook:
  url: ""
serviceAccount:
  create: false
  name: absent
`
)

// secondInjector returns another configuration with the name of our webhook, as the earlier chart leaves one.
func secondInjector() string {
	webhook := thirdPartyWebhook{name: "earlier", service: "earlier", onlyNamespace: "elsewhere", rules: rulesForPods}
	return strings.Replace(webhook.mutating(), "earlier.example.com", "inject.kagenti.io", 1)
}

// misdirectService points the chart's Service at a port on which the server does not listen.
func (r *release) misdirectService() {
	r.t.Helper()
	r.kubectl("patch", "service", r.name, "-n", r.namespace, "--patch", "spec: {ports: [{port: 443, targetPort: 8443}]}")
}

func TestDoctorFindsFaultsInTheInstall(t *testing.T) {
	r := healthy(t, "")
	reapplyChart := r.upgrading("")

	r.testFaults("doctor", []fault{
		{
			code:      "rbac-missing",
			severity:  "error",
			mentions:  "may not",
			introduce: r.runningKubectl("delete clusterrolebinding kagenti-webhook"),
			fix:       reapplyChart,
		},
		{
			code:      "webhook-missing",
			severity:  "error",
			introduce: r.runningKubectl("delete mutatingwebhookconfiguration kagenti-webhook"),
			fix:       reapplyChart,
		},
		{
			code:     "invalid-config",
			severity: "error",
			mentions: "proxi",
			introduce: func() {
				r.kubectl("patch", "configmap/kagenti-webhook-defaults", "-n", r.namespace,
					"--patch", `{"data": {"config.yaml": "proxi: {}"}}`)
			},
			fix: reapplyChart,
		},
		{
			code:      "config-not-live",
			severity:  "warning",
			introduce: func() { r.writeMountedConfig("fsGroup: 1") },
			fix:       r.syncVolumes,
		},
		{
			code:      "fails-open",
			severity:  "warning",
			introduce: r.upgrading("webhook: {failurePolicy: Ignore}"),
			fix:       reapplyChart,
		},
		{
			code:      "release-state",
			severity:  "error",
			mentions:  "failed",
			introduce: r.failUpgrade,
		},
		{
			name:     "release-state after two failed upgrades",
			code:     "release-state",
			severity: "error",
			mentions: "failed",
			introduce: func() {
				// The previous revision is then a failed one too, so the rollback must go further.
				r.failUpgrade()
				r.failUpgrade()
			},
		},
		{
			code:      "other-injector",
			severity:  "error",
			mentions:  "turn it off",
			introduce: r.applying(secondInjector()),
			fix:       r.runningKubectl("delete mutatingwebhookconfiguration earlier"),
		},
		{
			code:     "node-too-old",
			severity: "error",
			mentions: "old (v1.28.9)",
			introduce: func() {
				// Only a create can set the status.
				r.kubectl("create", "-f", tempFile(r.t, nodeWithoutNativeSidecars))
			},
			fix: r.runningKubectl("delete node old"),
		},
		{
			name:      "replicas-down without a node",
			code:      "replicas-down",
			severity:  "error",
			mentions:  "has no node",
			introduce: r.upgrading(valuesWithUnscheduledReplicas),
			fix:       reapplyChart,
			restore:   r.runningKubectl("delete pods --all -n " + r.namespace),
		},
		{
			code:     "service-port-mismatch",
			severity: "error",
			mentions: "to port 8443, but the server listens on port 9443",
			introduce: func() {
				r.mustUpgrade(valuesWithUnscheduledReplicas)
				r.misdirectService()
			},
			fix: func() { r.mustUpgrade(valuesWithUnscheduledReplicas, "--force-conflicts") },
			restore: func() {
				reapplyChart()
				r.kubectl("delete", "pods", "--all", "-n", r.namespace)
			},
		},
		{
			name:      "replicas-down without a ServiceAccount",
			code:      "replicas-down",
			severity:  "error",
			mentions:  "serviceaccount",
			introduce: r.upgrading(valuesWithAbsentServiceAccount),
			fix:       reapplyChart,
			// The server's token was for the ServiceAccount that the first upgrade deleted.
			restore: r.restartServer,
		},
		{
			code:      "crd-unprotected",
			severity:  "error",
			introduce: r.takeOverCRD,
			restore: func() {
				// The chart renders the CRD again only when there is none.
				shell(r.t, r.Cluster, "helm uninstall operator")
				r.kubectl("delete", "crd", crdName)
				reapplyChart()
				r.applyWeatherAgent()
			},
		},
		{
			code:      "crd-missing",
			severity:  "warning",
			introduce: r.runningKubectl("delete crd " + crdName),
			fix:       reapplyChart,
			// The agent's AgentRuntime was deleted with the CRD.
			restore: r.applyWeatherAgent,
		},
	})
}
