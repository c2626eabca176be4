package cluster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

func TestReadGuard(t *testing.T) {
	binding := func(name, action string) string {
		metadata := strings.Replace(chartMetadata("prod"), "name: prod", "name: "+name, 1)
		return object(webhooks.Group+"/v1", "ValidatingAdmissionPolicyBinding", metadata,
			"spec: {validationActions: ["+action+"]}")
	}
	tests := []struct {
		name  string
		guard []string
		want  []string
	}{
		{name: "only the policies that protect running Pods"},
		{name: "a guard that warns", guard: []string{binding("prod-proxy", "Warn")}},
		{
			name:  "a guard that denies",
			guard: []string{binding("prod-agent-images", "Deny"), binding("prod-proxy", "Deny")},
			want:  []string{"prod-agent-images", "prod-proxy"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			objects := []string{
				chartDeployment("kagenti", "prod"),
				binding("prod-proxy-config", "Deny"),
				binding("prod-proxy-binding", "Deny"),
			}
			reader := fakeCluster{objects: append(objects, test.guard...)}.connect(t)
			require.NoError(t, reader.readInstall("", ""))

			assert.NoError(t, reader.Unread[SourceGuard])
			assert.Equal(t, test.want, reader.DenyingGuard)
		})
	}
}
