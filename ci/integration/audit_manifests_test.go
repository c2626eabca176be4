package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// webhookOverItsOwnPods returns a server, and its validating webhook for the Pods of its own namespace.
func webhookOverItsOwnPods(extraFields ...string) string {
	webhook := podWebhookFor("a", "one", "one")
	webhook.extraFields = extraFields
	return webhookServer("one", 2) + webhook.validating()
}

// widgetWebhookCalling returns a validating webhook in which only the clientConfig can be wrong.
func widgetWebhookCalling(clientConfig string) string {
	webhook := thirdPartyWebhook{name: "a", clientConfig: "clientConfig: " + clientConfig, rules: rulesForWidgets}
	return webhook.validating()
}

// matchConditionsField returns a webhook's matchConditions field with one CEL expression.
func matchConditionsField(expression string) string {
	return fmt.Sprintf("matchConditions: [{name: c, expression: %q}]", expression)
}

// A finding's severity depends on which requests the webhook can block, and on how sure the audit is of that.
func TestAuditGradesManifestsByTheirReach(t *testing.T) {
	t.Parallel()
	cluster := offline(t)
	server := webhookServer("one", 2)
	harmless := clusterWideValidator(rulesForWidgets)

	tests := []struct {
		name     string
		manifest string
		want     []string
	}{
		{
			name:     "our own chart",
			manifest: render(t, testenv.Helm4, "").Stdout,
		},
		{
			name:     "our chart with cert-manager",
			manifest: render(t, testenv.Helm4, "certManager: {enabled: true}").Stdout,
		},
		{
			name:     "failurePolicy defaults to Fail",
			manifest: server + clusterWideValidator(rulesForPods),
			want:     []string{"error intercepts-system-namespace", "error self-deadlock"},
		},
		{
			name: "failing open",
			manifest: server + thirdPartyWebhook{
				name:        "a",
				service:     "one",
				rules:       rulesForPods,
				extraFields: []string{"failurePolicy: Ignore"},
			}.validating(),
			want: []string{"info intercepts-system-namespace"},
		},
		{
			name: "an objectSelector excludes its own Pods",
			manifest: webhookOverItsOwnPods(
				"objectSelector: {matchExpressions: [{key: app, operator: NotIn, values: [one]}]}"),
		},
		{
			name:     "a condition excludes its own Pods",
			manifest: webhookOverItsOwnPods(matchConditionsField("object.metadata.?labels.?app.orValue('') != 'one'")),
		},
		{
			name:     "a condition excludes other requests",
			manifest: webhookOverItsOwnPods(matchConditionsField("request.userInfo.username != 'admin'")),
			want:     []string{"error self-deadlock"},
		},
		{
			name: "a condition asks the authorizer",
			manifest: webhookOverItsOwnPods(
				matchConditionsField("!authorizer.group('').resource('pods').check('skip').allowed()")),
			want: []string{"warning self-deadlock"},
		},
		{
			name: "a condition does not compile",
			manifest: server + thirdPartyWebhook{
				name:        "a",
				service:     "one",
				rules:       rulesForWidgets,
				extraFields: []string{matchConditionsField("nonsense(")},
			}.validating(),
			want: []string{"error invalid-webhook"},
		},
		{
			name:     "a placeholder for caBundle",
			manifest: server + widgetWebhookCalling("{caBundle: '${CA}', service: {name: one, namespace: one}}"),
		},
		{
			name:     "a misnamed Service",
			manifest: server + widgetWebhookCalling("{service: {name: two, namespace: one}}"),
			want:     []string{"warning service-missing"},
		},
		{
			name:     "no Service to look at",
			manifest: harmless,
			want:     []string{"skipped not-checked"},
		},
		{
			name:     "plain HTTP",
			manifest: widgetWebhookCalling("{url: 'http://127.0.0.1/'}"),
			want:     []string{"error insecure-url"},
		},
		{
			name:     "the same URL as HTTPS",
			manifest: widgetWebhookCalling("{url: 'https://127.0.0.1/'}"),
		},
		{
			name:     "side effects",
			manifest: server + strings.Replace(harmless, "sideEffects: None", "sideEffects: Some", 1),
			want:     []string{"error side-effects"},
		},
		{
			name:     "side effects except on a dry run",
			manifest: server + strings.Replace(harmless, "sideEffects: None", "sideEffects: NoneOnDryRun", 1),
		},
		{
			name:     "v1beta1 with its own defaults",
			manifest: strings.Replace(webhookOverItsOwnPods(), "k8s.io/v1", "k8s.io/v1beta1", 1),
			want:     []string{"error removed-api", "warning long-timeout"},
		},
		{
			name:     "the same webhook as v1",
			manifest: webhookOverItsOwnPods("failurePolicy: Ignore"),
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			findings, _ := kagenti(t, cluster, "audit", tempFile(t, test.manifest))
			assert.Equal(t, test.want, severitiesAndCodes(findings))
		})
	}
}

// The API server calls policies, then mutating webhooks by name, then validating webhooks.
func TestAuditShowsTheCallOrder(t *testing.T) {
	t.Parallel()
	const policy = `---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: first
spec:
  reinvocationPolicy: Never
`
	manifest := thirdPartyWebhook{name: "a", service: "one", rules: rulesForPods}.validating() +
		thirdPartyWebhook{name: "z", service: "one", rules: rulesForPods}.mutating() +
		thirdPartyWebhook{name: "b", service: "one", rules: rulesForPods}.mutating() +
		policy

	_, output := kagenti(t, offline(t), "audit", tempFile(t, manifest))

	type entry struct{ Name string }
	var report struct {
		Policies []entry
		Webhooks []entry
	}
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &report))
	assert.Equal(t, []entry{{Name: "first"}}, report.Policies)
	assert.Equal(t, []entry{{Name: "b.example.com"}, {Name: "z.example.com"}, {Name: "a.example.com"}}, report.Webhooks)
}
