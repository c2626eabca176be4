package cluster

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const (
	agentLabel = "kagenti.io/type: agent"
	// viaService is the clientConfig of a webhook behind serverService.
	viaService    = "service: {namespace: hooks, name: server}"
	serverService = `{apiVersion: v1, kind: Service, metadata: {namespace: hooks, name: server},
		spec: {selector: {app: server}, ports: [{name: https, port: 443}]}}`
	ownedByDeployment = "ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: owner, controller: true}]"
)

func parseObjects(t *testing.T, objects ...string) []manifests.Object {
	var in manifests.Input
	for _, object := range objects {
		in.Add("test.yaml", []byte(object))
	}
	require.Empty(t, in.Problems)
	return in.Objects
}

// object returns the YAML of an object. The metadata and the body are the contents of flow mappings.
func object(apiVersion, kind, metadata, body string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}, %s}", apiVersion, kind, metadata, body)
}

func namespace(name, namespaceLabels string) string {
	return object("v1", "Namespace", fmt.Sprintf("name: %s, labels: {%s}", name, namespaceLabels), "")
}

// template returns the body of a workload whose Pods have those labels.
func template(podLabels string) string {
	return "spec: {template: {metadata: {labels: {" + podLabels + "}}, spec: {containers: [{name: app}]}}}"
}

func webhookConfiguration(metadata, clientConfig string) string {
	body := "webhooks: [{name: hook, clientConfig: {" + clientConfig + "}}]"
	return object(webhooks.Group+"/v1", webhooks.MutatingKind, metadata, body)
}

func agentRuntime(name, apiVersion, kind, moreSpec string) string {
	spec := fmt.Sprintf("spec: {targetRef: {apiVersion: %s, kind: %s, name: %s}, %s}", apiVersion, kind, name, moreSpec)
	return object("agent.kagenti.dev/v1alpha1", "AgentRuntime", "namespace: team1, name: "+name, spec)
}

func endpointSlice(endpoints string) string {
	return object("discovery.k8s.io/v1", "EndpointSlice",
		"namespace: hooks, name: slice, labels: {kubernetes.io/service-name: server}",
		"ports: [{name: https, port: 9443}], endpoints: ["+endpoints+"]")
}

func chartMetadata(releaseName string) string {
	return fmt.Sprintf(`name: %[1]s, labels: {app.kubernetes.io/part-of: kagenti, app.kubernetes.io/component: injector,
		app.kubernetes.io/instance: %[1]s, app.kubernetes.io/version: 1.0.0}`, releaseName)
}

func chartDeployment(releaseNamespace, releaseName string) string {
	return object("apps/v1", "Deployment", "namespace: "+releaseNamespace+", "+chartMetadata(releaseName),
		`spec: {selector: {matchLabels: {app: server}},
		template: {spec: {serviceAccountName: server, containers: [{name: server, args: [--fallback-config-path=/a]}]}}}`)
}

// chartWebhook selects the namespaces without the label "skip", and creates ServiceAccounts.
func chartWebhook(releaseNamespace, releaseName string) string {
	body := fmt.Sprintf(`webhooks: [{name: inject.kagenti.io, sideEffects: NoneOnDryRun,
		clientConfig: {service: {namespace: %s, name: %s}},
		namespaceSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]},
		objectSelector: {matchLabels: {inject: please}},
		rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]`,
		releaseNamespace, releaseName)
	return object(webhooks.Group+"/v1", webhooks.MutatingKind, chartMetadata(releaseName), body)
}

// healthyInstall returns the objects of release kagenti/prod, followed by more.
func healthyInstall(more ...string) []string {
	objects := []string{
		chartDeployment("kagenti", "prod"),
		chartWebhook("kagenti", "prod"),
		serverConfigMap("{}"),
		featureGatesConfigMap,
	}
	return append(objects, more...)
}

const featureGatesConfigMap = `{apiVersion: v1, kind: ConfigMap, data: {feature-gates.yaml: "{}"},
	metadata: {namespace: kagenti, name: prod-feature-gates, annotations: {kagenti.io/crd-rendered: "true"}}}`

func serverConfigMap(config string) string {
	data := fmt.Sprintf("data: {config.yaml: %q}", config)
	return object("v1", "ConfigMap", "namespace: kagenti, name: prod-defaults", data)
}

// helmRecord returns the Secret in which Helm keeps a revision of release kagenti/prod.
func helmRecord(t *testing.T, revision int, status release.Status) string {
	encoded, err := json.Marshal(&release.Release{
		Name:      "prod",
		Namespace: "kagenti",
		Version:   revision,
		Info:      &release.Info{Status: status},
		Chart: &chart.Chart{
			Metadata:  &chart.Metadata{Name: "kagenti-webhook"},
			Templates: []*chart.File{{Name: "templates/validate.yaml"}},
		},
	})
	require.NoError(t, err)
	record := base64.StdEncoding.EncodeToString(encoded)
	metadata := fmt.Sprintf("namespace: kagenti, name: v%d, labels: {owner: helm, name: prod, status: %s}",
		revision, status)
	return object("v1", "Secret", metadata, "type: helm.sh/release.v1, "+secretData("release", []byte(record)))
}

func secretData(key string, value []byte) string {
	return fmt.Sprintf("data: {%s: %q}", key, base64.StdEncoding.EncodeToString(value))
}

// namesOf returns KIND/NAME for each workload.
func namesOf(found []*workloads.Workload) []string {
	var names []string
	for _, workload := range found {
		names = append(names, workload.String())
	}
	return names
}

func codesOf(found finding.List) []codes.Code {
	var codes []codes.Code
	for _, f := range found {
		codes = append(codes, f.Code)
	}
	return codes
}
