package cluster

import (
	"maps"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRequiredAccess(t *testing.T) {
	always := map[string]string{"agentruntimes": "list watch", "replicasets": "get", "jobs": "get"}
	tests := []struct {
		name          string
		args          []string
		makesAccounts bool
		// wantMore maps RESOURCE/NAMESPACE/NAME to verbs.
		wantMore map[string]string
	}{
		{name: "no flags"},
		{
			name:     "it watches Rossoctl's AgentRuntimes too",
			args:     []string{"--rossoctl"},
			wantMore: map[string]string{"agentruntimes": "list watch list watch"},
		},
		{
			name:          "it creates ServiceAccounts",
			makesAccounts: true,
			wantMore:      map[string]string{"serviceaccounts": "get list watch create"},
		},
		{
			name:     "it watches its ConfigMaps",
			args:     []string{"--config-map=$(POD_NAMESPACE)/config", "--feature-gates-map=ns/gates"},
			wantMore: map[string]string{"configmaps/own/config": "list watch", "configmaps/ns/gates": "list watch"},
		},
		{
			name:     "from 0.3.0 it reads the Pods that own Pods",
			args:     []string{"--fallback-config-path=/config.yaml"},
			wantMore: map[string]string{"pods": "get"},
		},
		{
			name: "it runs the built-in CA",
			args: []string{"--ca-secret=ns/ca", "--webhook-configuration=hook"},
			wantMore: map[string]string{
				"secrets/ns/ca":                      "get list watch create update patch",
				"mutatingwebhookconfigurations/hook": "list watch patch",
			},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := map[string]string{}
			install := &Install{Deployment: &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "own"}}}
			install.Deployment.Spec.Template.Spec.Containers = []corev1.Container{{Args: test.args}}
			if test.makesAccounts {
				install.Webhook = FromManifests(parseObjects(t, chartWebhook("own", "prod")), "").Webhooks[0]
			}
			for _, attributes := range requiredAccess(install) {
				resource := path.Join(attributes.Resource, attributes.Namespace, attributes.Name)
				got[resource] = strings.TrimSpace(got[resource] + " " + attributes.Verb)
			}
			want := maps.Clone(always)
			maps.Copy(want, test.wantMore)
			assert.Equal(t, want, got)
		})
	}
}
