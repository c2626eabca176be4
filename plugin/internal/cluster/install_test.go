package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestReadInstallChooses(t *testing.T) {
	twoInstalls := healthyInstall(chartDeployment("staging", "test"), chartWebhook("staging", "test"))
	tests := []struct {
		name               string
		objects            []string
		releaseName        string
		preferredNamespace string
		want               string
		wantDeployment     bool
		wantWebhook        bool
	}{
		{name: "the first", objects: twoInstalls, want: "kagenti/prod", wantDeployment: true, wantWebhook: true},
		{
			name:               "the one with that name",
			objects:            twoInstalls,
			releaseName:        "test",
			preferredNamespace: "kagenti",
			want:               "staging/test",
			wantDeployment:     true,
			wantWebhook:        true,
		},
		{
			name:               "the one in the preferred namespace",
			objects:            twoInstalls,
			preferredNamespace: "staging",
			want:               "staging/test",
			wantDeployment:     true,
			wantWebhook:        true,
		},
		{
			name:        "a webhook before a Deployment without one",
			objects:     []string{chartDeployment("kagenti", "prod"), chartWebhook("staging", "prod")},
			want:        "staging/prod",
			wantWebhook: true,
		},
		{
			name:    "a release with no objects",
			objects: []string{helmRecord(t, 1, release.StatusFailed)},
			want:    "kagenti/prod",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			reader := fakeCluster{objects: test.objects}.connect(t)
			require.NoError(t, reader.readInstall(test.releaseName, test.preferredNamespace))

			install := reader.Install
			require.NotNil(t, install)
			assert.Equal(t, test.want, install.Namespace+"/"+install.Name)
			assert.Equal(t, test.wantDeployment, install.Deployment != nil)
			assert.Equal(t, test.wantWebhook, install.Webhook != nil)
		})
	}
}

func TestReadInstallFindsNone(t *testing.T) {
	t.Run("the engine gets the defaults", func(t *testing.T) {
		reader := fakeCluster{objects: []string{webhookConfiguration("name: other", viaService)}}.connect(t)
		require.NoError(t, reader.readInstall("", ""))
		assert.Nil(t, reader.Install)
		assert.Nil(t, reader.InstalledWebhook())
		assert.NotNil(t, reader.Config)
	})
	t.Run("a wrong name is an error", func(t *testing.T) {
		reader := fakeCluster{objects: healthyInstall()}.connect(t)
		assert.ErrorContains(t, reader.readInstall("prd", ""), `is named "prd" (found: prod)`)
	})
	t.Run("it may be among the forbidden objects", func(t *testing.T) {
		reader := fakeCluster{forbidden: []string{"mutatingwebhookconfigurations"}}.connect(t)
		require.NoError(t, reader.readInstall("prod", ""))
		require.ErrorContains(t, reader.Unread[SourceInstalls], "forbidden")
		require.ErrorContains(t, reader.Unread[SourceServerConfig], "forbidden")
		assert.Nil(t, reader.Config)
	})
}

func TestAnInstallsVersionGetsItsPlusSignBack(t *testing.T) {
	object := &metav1.ObjectMeta{Labels: map[string]string{versionLabel: "1.2.3_build.4"}}
	assert.Equal(t, "1.2.3+build.4", newInstall(object, "kagenti").Version)
}
