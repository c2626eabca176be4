package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadInstallReadsTheConfiguration(t *testing.T) {
	reader := fakeCluster{objects: healthyInstall()}.connect(t)
	require.NoError(t, reader.readInstall("", ""))

	assert.Empty(t, reader.Unread)
	assert.NotNil(t, reader.Config)
	assert.Equal(t, "1.0.0", reader.Install.Version)
	assert.True(t, reader.Install.RenderedCRD)
}

func TestNewPodsGetTheImageOfAServerThatIsReady(t *testing.T) {
	replica := func(image, ready string) string {
		metadata := fmt.Sprintf(`namespace: kagenti, name: %[1]s, labels: {app: server},
			annotations: {kagenti.io/fallback-config: "chartImage: %[1]s"}`, image)
		return object("v1", "Pod", metadata, "status: {conditions: [{type: Ready, status: '"+ready+"'}]}")
	}
	rollingOut := strings.Replace(chartDeployment("kagenti", "prod"), "spec:", "status: {replicas: 2, updatedReplicas: 1}, spec:", 1)
	for newIsReady, want := range map[string]string{"False": "old", "True": "new"} {
		objects := []string{
			rollingOut, serverConfigMap("chartImage: new"), featureGatesConfigMap, replica("old", "True"), replica("new", newIsReady),
		}
		reader := fakeCluster{objects: objects}.connect(t)
		require.NoError(t, reader.readInstall("", ""))
		assert.Equal(t, want, reader.Config.ChartImage)
	}
}

func TestReadInstallWithoutAUsableConfiguration(t *testing.T) {
	deployment := chartDeployment("kagenti", "prod")
	tests := []struct {
		name       string
		cluster    fakeCluster
		wantUnread string
		wantFaulty []string
	}{
		{
			name:       "no Deployment",
			cluster:    fakeCluster{objects: []string{chartWebhook("kagenti", "prod")}},
			wantUnread: "the server's Deployment does not exist",
		},
		{
			name:       "a missing ConfigMap",
			cluster:    fakeCluster{objects: []string{deployment, serverConfigMap("{}")}},
			wantUnread: "ConfigMap prod-feature-gates: not found",
			wantFaulty: []string{"prod-feature-gates"},
		},
		{
			name:       "an invalid ConfigMap",
			cluster:    fakeCluster{objects: []string{deployment, serverConfigMap("proxy: 1"), featureGatesConfigMap}},
			wantUnread: "ConfigMap prod-defaults: proxy",
			wantFaulty: []string{"prod-defaults"},
		},
		{
			name: "the ConfigMap of an earlier release",
			cluster: fakeCluster{objects: []string{
				strings.Replace(deployment, "--fallback-config-path", "--config-path", 1),
				serverConfigMap("sidecars: {}"),
				featureGatesConfigMap,
			}},
			wantUnread: "a release before 0.3.0",
			wantFaulty: []string{"prod-defaults"},
		},
		{
			name:       "forbidden ConfigMaps are no fault of the install",
			cluster:    fakeCluster{objects: healthyInstall(), forbidden: []string{"configmaps"}},
			wantUnread: "configmaps is forbidden",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			reader := test.cluster.connect(t)
			require.NoError(t, reader.readInstall("", ""))

			require.ErrorContains(t, reader.Unread[SourceServerConfig], test.wantUnread)
			assert.Equal(t, test.wantFaulty, slices.Collect(maps.Keys(reader.Install.ConfigErrors)))
			assert.Nil(t, reader.Config)
		})
	}
}
