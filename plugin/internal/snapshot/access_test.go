package snapshot

import (
	"maps"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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
			args:     []string{"--config-map=ns/config", "--feature-gates-map=ns/gates"},
			wantMore: map[string]string{"configmaps/ns/config": "list watch", "configmaps/ns/gates": "list watch"},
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
			for _, attributes := range requiredAccess(test.args, test.makesAccounts) {
				resource := path.Join(attributes.Resource, attributes.Namespace, attributes.Name)
				got[resource] = strings.TrimSpace(got[resource] + " " + attributes.Verb)
			}
			want := maps.Clone(always)
			maps.Copy(want, test.wantMore)
			assert.Equal(t, want, got)
		})
	}
}
