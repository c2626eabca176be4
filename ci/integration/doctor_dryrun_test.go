package integration

import (
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// removeInitContainers is the patch of a webhook that undoes the injection.
func removeInitContainers(pod *corev1.Pod) string {
	if len(pod.Spec.InitContainers) == 0 {
		return ""
	}
	return `[{"op": "remove", "path": "/spec/initContainers"}]`
}

// The doctor creates an agent Pod as a dry run. When that goes wrong, it must name the cause.
func TestDoctorExplainsAFailedDryRun(t *testing.T) {
	r := healthy(t, "")
	r.awaitNoFindings("doctor")
	reapplyChart := r.upgrading("")

	closedURL := "https://" + testenv.FreeAddress()

	unknownCA := testenv.NewCA("own", testenv.Year)
	untrustedURL := serveWebhook(t, unknownCA.Issue("127.0.0.1", testenv.Year), nil)

	// A listener that nobody serves looks like a firewall that drops packets.
	silentListener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silentListener.Close()
	silentURL := "https://" + silentListener.Addr().String()

	// Webhooks are called in the order of their configurations' names, so these two come after ours.
	forAgents := []string{"objectSelector: {matchLabels: {kagenti.io/type: agent}}", "reinvocationPolicy: IfNeeded"}
	sidecarRemover := thirdPartyWebhook{
		name:         "z",
		clientConfig: trustedWebhook(t, removeInitContainers),
		rules:        rulesForPods,
		extraFields:  forAgents,
	}
	unreachableWebhook := thirdPartyWebhook{
		name:        "z",
		service:     "gone",
		rules:       rulesForPods,
		extraFields: forAgents,
	}
	deleteLaterWebhook := r.runningKubectl("delete mutatingwebhookconfiguration z")

	r.testFaults("doctor", []fault{
		{
			name:      "connection refused",
			code:      "canary-failed",
			severity:  "error",
			mentions:  "no server is listening",
			introduce: r.upgrading(fmt.Sprintf("webhook: {url: %q}", closedURL)),
			fix:       reapplyChart,
		},
		{
			name:      "untrusted certificate",
			code:      "canary-failed",
			severity:  "error",
			mentions:  "does not trust",
			introduce: r.upgrading(fmt.Sprintf("webhook: {url: %q}", untrustedURL)),
			fix:       reapplyChart,
		},
		{
			name:      "timeout",
			code:      "canary-failed",
			severity:  "error",
			mentions:  "firewall",
			introduce: r.upgrading(fmt.Sprintf("webhook: {url: %q, timeoutSeconds: 1}", silentURL)),
			fix:       reapplyChart,
		},
		{
			name:      "ignored failure",
			code:      "canary-not-injected",
			severity:  "error",
			mentions:  "Ignore",
			introduce: r.upgrading(fmt.Sprintf("webhook: {url: %q, failurePolicy: Ignore}", closedURL)),
			fix:       reapplyChart,
		},
		{
			name:      "another webhook removes the sidecars",
			code:      "canary-not-injected",
			severity:  "error",
			mentions:  "z/z.example.com",
			introduce: r.applying(sidecarRemover.mutating()),
			fix:       deleteLaterWebhook,
		},
		{
			name:      "another webhook fails",
			code:      "canary-failed",
			severity:  "error",
			mentions:  "another webhook",
			introduce: r.applying(unreachableWebhook.mutating()),
			fix:       deleteLaterWebhook,
		},
	})

	r.subtest("no-canary skips the check", func(t *testing.T) {
		findings, _ := kagenti(t, r.Cluster, "doctor", "--no-canary")
		assert.Len(t, findings.With("skipped"), 1)
	})
	r.subtest("the dry run stores no Pod", func(t *testing.T) {
		assert.Empty(t, r.kubectl("get", "pods", "-n", "default", "-o", "name"))
	})
}
