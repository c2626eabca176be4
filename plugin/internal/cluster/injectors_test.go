package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func injectorConfiguration(metadata, webhookName string) string {
	body := fmt.Sprintf("webhooks: [{name: %s, clientConfig: {service: {namespace: platform, name: a}}}]", webhookName)
	return object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", metadata, body)
}

func TestInjectorKind(t *testing.T) {
	tests := []struct {
		name     string
		metadata string
		webhook  string
		want     InjectorKind
	}{
		{name: "another operator's webhook", metadata: "name: operator", webhook: "pods.example", want: NotAnInjector},
		{name: "only the name", metadata: "name: a", webhook: InjectorName, want: UnknownInjector},
		{name: "this chart", metadata: chartMetadata("operator"), webhook: RossoctlInjectorName, want: ThisChart},
		{
			name:     "the earlier webhook",
			metadata: "name: kagenti-webhook-authbridge-mutating-webhook-configuration",
			webhook:  InjectorName,
			want:     EarlierWebhook,
		},
		{name: "Kagenti's by name", metadata: "name: kagenti-operator-a", webhook: InjectorName, want: KagentiOperator},
		{
			name:     "Kagenti's by label",
			metadata: "name: a, labels: {app.kubernetes.io/name: kagenti-operator-chart}",
			webhook:  InjectorName,
			want:     KagentiOperator,
		},
		{name: "Rossoctl's", metadata: "name: a", webhook: "inject.rossoctl.io", want: RossoctlOperator},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := FromManifests(parseObjects(t, injectorConfiguration(test.metadata, test.webhook)), "default")
			require.Len(t, s.Webhooks, 1)
			assert.Equal(t, test.want, s.Webhooks[0].InjectorKind())
		})
	}
}

func TestReadOperatorGates(t *testing.T) {
	const noSidecars = "{envoyProxy: false, spiffeHelper: false}"
	tests := []struct {
		name      string
		platform  string
		gates     string
		forbidden []string
		wantOff   bool
	}{
		{name: "Kagenti's without sidecars", platform: "kagenti", gates: noSidecars, wantOff: true},
		{name: "Kagenti's with spiffe-helper", platform: "kagenti", gates: "{envoyProxy: false}"},
		{name: "Rossoctl's ignores those gates", platform: "rossoctl", gates: noSidecars},
		{name: "Rossoctl's, disabled", platform: "rossoctl", gates: "{globalEnabled: false}", wantOff: true},
		{name: "malformed", platform: "kagenti", gates: "["},
		{name: "forbidden", platform: "kagenti", gates: noSidecars, forbidden: []string{"configmaps"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			objects := []string{
				injectorConfiguration("name: operator", "inject."+test.platform+".io"),
				object("v1", "ConfigMap", "namespace: platform, name: "+test.platform+"-feature-gates",
					fmt.Sprintf("data: {feature-gates.yaml: %q}", test.gates)),
			}
			reader := fakeCluster{objects: objects, forbidden: test.forbidden}.connect(t)
			reader.readOperatorGates()
			assert.Equal(t, test.wantOff, reader.Webhooks[0].InjectionIsOff)
		})
	}
}

func TestReadAgentsFindsEachPodOnceUnderEitherName(t *testing.T) {
	pod := func(name, podLabels string) string {
		return object("v1", "Pod", "namespace: team1, name: "+name+", labels: {"+podLabels+"}", "")
	}
	reader := fakeCluster{objects: []string{
		pod("both", "kagenti.io/type: agent, rossoctl.io/type: agent"),
		pod("rossoctl", "rossoctl.io/type: tool"),
		pod("neither", "rossoctl.io/type: other"),
	}}.connect(t)
	reader.readAgents("team1")

	var names []string
	for _, pod := range reader.Pods {
		names = append(names, pod.Name)
	}
	assert.Equal(t, []string{"both", "rossoctl"}, names)
}
