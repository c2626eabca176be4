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

// webhookServer is a namespace with a Service and its Deployment, all of one name.
func webhookServer(name string, replicas int) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s, namespace: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{port: 443}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: %[1]s}, spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: server, image: server}],
    volumes: [{name: tls, secret: {secretName: mounted}}]}}}}
`, name, replicas)
}

// readyEndpoints stands in for a node. Nothing dials them: the API server calls the ClusterIP.
func readyEndpoints(name string, count int) string {
	endpoints := []string{"{addresses: [192.0.2.1]}", "{addresses: [192.0.2.2]}"}[:count]
	return fmt.Sprintf("---\n{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, ports: [{port: 443}], endpoints: [%s],"+
		" metadata: {name: by-hand, namespace: %s, labels: {kubernetes.io/service-name: %[2]s}}}\n", strings.Join(endpoints, ", "), name)
}

func calls(service string) string {
	return fmt.Sprintf("clientConfig: {service: {name: %s, namespace: %[1]s}}, ", service)
}

func only(namespace string) string {
	return "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + namespace + "}}, "
}

func TestAuditFindsEachFaultAndItsFixWorks(t *testing.T) {
	t.Parallel()
	plane := ownPlane(t)
	apply := func(manifest string) func() {
		return func() {
			_, err := plane.Apply(t.Context(), "", manifest)
			require.NoError(t, err)
		}
	}
	apply(webhookServer("one", 2) + webhookServer("two", 2) + webhookServer("idle", 1) + readyEndpoints("one", 2) + readyEndpoints("two", 2))()
	pods, widgets := rules("", "pods"), rules("example.com", "widgets")
	validating := func(fields string) func() { return apply(configuration("Validating", "a", fields)) }
	mutating := func(fields string) func() { return apply(configuration("Mutating", "a", fields)) }
	injectors := func(second string) func() {
		return apply(configuration("Mutating", "a-injector", calls("one")+only("default")+pods) + configuration("Mutating", "b-injector", calls("two")+only(second)+pods))
	}

	for _, f := range []fault{
		{code: "self-deadlock", severity: "error", plant: validating(calls("one") + only("one") + pods)},
		{code: "mutual-deadlock", severity: "error", plant: apply(configuration("Validating", "a", calls("one")+only("two")+pods) + configuration("Mutating", "b", calls("two")+only("one")+pods))},
		{code: "intercepts-system-namespace", severity: "error", plant: validating(calls("one") + only("kube-system") + pods)},
		{code: "intercepts-leases", severity: "error", plant: validating(calls("one") + rules("coordination.k8s.io", "leases")), cure: validating(calls("one") + widgets)},
		{code: "intercepts-nodes", severity: "error", plant: validating(calls("one") + rules("", "nodes/status")), cure: validating(calls("one") + widgets)},
		{code: "intercepts-token-reviews", severity: "error", plant: validating(calls("one") + rules("authentication.k8s.io", "tokenreviews")), cure: validating(calls("one") + widgets)},
		{code: "wildcard-rules", severity: "warning", plant: validating(calls("one") + rules("*", "*")), cure: validating(calls("one") + rules("example.com", "*"))},
		{code: "service-missing", severity: "error", plant: validating(calls("gone") + widgets)},
		{code: "service-missing", severity: "warning", plant: validating(calls("gone") + "failurePolicy: Ignore, " + widgets)},
		{code: "service-port-mismatch", severity: "error", plant: validating("clientConfig: {service: {name: one, namespace: one, port: 8443}}, " + widgets)},
		{code: "no-ready-endpoints", severity: "error", plant: validating(calls("idle") + widgets), cure: apply(readyEndpoints("idle", 1))},
		{code: "single-replica", severity: "warning", says: "--replicas=2", plant: validating(calls("idle") + only("default") + pods), cure: apply(readyEndpoints("idle", 2))},
		{code: "mutates-workloads", severity: "warning", plant: mutating(calls("one") + only("default") + rules("apps", "deployments")), cure: mutating(calls("one") + only("default") + pods)},
		{code: "reinvocation-never", severity: "warning", says: "b-injector", plant: injectors("default")},
		{code: "overlapping-injectors", severity: "warning", plant: injectors("default"), cure: injectors("idle")},
		{code: "never-matches", severity: "warning", cure: validating(calls("one") + widgets),
			plant: validating(calls("one") + "objectSelector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: DoesNotExist}]}, " + widgets)},
		{code: "long-timeout", severity: "warning", plant: validating(calls("one") + only("default") + "timeoutSeconds: 30, " + pods)},
		{code: "review-versions", severity: "warning", plant: apply(strings.Replace(configuration("Validating", "a", calls("one")+widgets), "[v1]", "[v1beta1]", 1))},
	} {
		f.prove(t, plane.Cluster, "audit")
		shell(t, plane.Cluster, "kubectl delete mutatingwebhookconfigurations,validatingwebhookconfigurations --all")
	}
}

func TestAuditGradesManifestsByTheirReach(t *testing.T) {
	t.Parallel()
	c, server, pods := offline(t), webhookServer("one", 2), rules("", "pods")
	hook := func(fields string) string { return server + configuration("Validating", "a", calls("one")+fields) }
	condition := func(expression string) string {
		return hook(only("one") + fmt.Sprintf("matchConditions: [{name: c, expression: %q}], ", expression) + pods)
	}
	for _, test := range []struct{ name, manifest, want string }{
		{"our own chart", render(t, testenv.Helm4, "").Stdout, ""},
		{"our chart with cert-manager", render(t, testenv.Helm4, "certManager: {enabled: true}").Stdout, ""},
		{"failurePolicy defaults to Fail", hook(pods), "error intercepts-system-namespace, error self-deadlock"},
		{"failing open", hook("failurePolicy: Ignore, " + pods), "info intercepts-system-namespace"},
		{"an objectSelector spares its Pods", hook(only("one") + "objectSelector: {matchExpressions: [{key: app, operator: NotIn, values: [one]}]}, " + pods), ""},
		{"a condition spares its Pods", condition("object.metadata.labels.app != 'one'"), ""},
		{"a condition spares others", condition("request.userInfo.username != 'admin'"), "error self-deadlock"},
		{"a condition asks the authorizer", condition("!authorizer.group('').resource('pods').check('skip').allowed()"), "warning self-deadlock"},
		{"a condition does not compile", hook("matchConditions: [{name: c, expression: 'nonsense('}], " + rules("a.b", "c")), "error invalid-webhook"},
		{"a placeholder for caBundle", server + configuration("Validating", "a", "clientConfig: {caBundle: '${CA}', service: {name: one, namespace: one}}, "+rules("a.b", "c")), ""},
		{"a misnamed Service", server + configuration("Validating", "a", "clientConfig: {service: {name: two, namespace: one}}, "+rules("a.b", "c")), "warning service-missing"},
		{"no Service to look at", configuration("Validating", "a", calls("one")+rules("a.b", "c")), "skipped not-checked"},
		{"plain HTTP", configuration("Validating", "a", "clientConfig: {url: 'http://127.0.0.1/'}, "+rules("a.b", "c")), "error insecure-url"},
		{"the same URL, as HTTPS", configuration("Validating", "a", "clientConfig: {url: 'https://127.0.0.1/'}, "+rules("a.b", "c")), ""},
		{"side effects", strings.Replace(hook(rules("a.b", "c")), "sideEffects: None", "sideEffects: Some", 1), "error side-effects"},
		{"side effects, except on a dry run", strings.Replace(hook(rules("a.b", "c")), "sideEffects: None", "sideEffects: NoneOnDryRun", 1), ""},
		{"v1beta1, with its own defaults", strings.Replace(hook(only("one")+pods), "k8s.io/v1,", "k8s.io/v1beta1,", 1), "error removed-api, warning long-timeout"},
		{"the same webhook, as v1", hook(only("one") + "failurePolicy: Ignore, " + pods), ""},
	} {
		findings, _ := kagenti(t, c, "audit", tempFile(t, test.manifest))
		var got []string
		for _, f := range findings {
			got = append(got, f.Severity+" "+f.Code)
		}
		assert.Equal(t, test.want, strings.Join(got, ", "), test.name)
	}
}

func TestAuditListsPoliciesWhereTheClusterServesThem(t *testing.T) {
	t.Parallel()
	_, output := kagenti(t, shared.Cluster, "audit")
	assert.NotContains(t, output.Stdout, "policies")
	if before130(t) {
		return // it has no such API to turn on
	}
	plane := ownPlane(t, "--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
	_, err := plane.Apply(t.Context(), "", `{apiVersion: admissionregistration.k8s.io/v1beta1, kind: MutatingAdmissionPolicy, metadata: {name: first}, spec: {
  reinvocationPolicy: Never, mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'test', path: '/kind', value: 'Pod'}]"}}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}}}`)
	require.NoError(t, err)
	assert.Regexp(t, `1\. first .*\n +rule +CREATE pods`, plane.Run(t.Context(), testenv.Helm4, "kagenti", "audit").Stdout)
}

func TestAuditShowsTheCallOrder(t *testing.T) {
	t.Parallel()
	fields := calls("one") + rules("", "pods")
	policy := "---\n{apiVersion: admissionregistration.k8s.io/v1beta1, kind: MutatingAdmissionPolicy, metadata: {name: first}, spec: {reinvocationPolicy: Never}}\n"
	manifest := configuration("Validating", "a", fields) + configuration("Mutating", "z", fields) + configuration("Mutating", "b", fields) + policy
	_, output := kagenti(t, offline(t), "audit", tempFile(t, manifest))
	var picture struct{ Policies, Webhooks []struct{ Name string } }
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &picture))
	assert.Equal(t, "{[{first}] [{b.example.com} {z.example.com} {a.example.com}]}", fmt.Sprint(picture))
}
