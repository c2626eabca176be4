package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestReadSidecarNeeds(t *testing.T) {
	reader := fakeCluster{objects: []string{
		namespace("team1", `kagenti-enabled: "true"`),
		object("v1", "ConfigMap", "namespace: team1, name: authbridge-config", "data: {ISSUER: i}"),
		object("v1", "ConfigMap", "namespace: team1, name: unrelated", ""),
		object("v1", "ConfigMap", "namespace: elsewhere, name: authbridge-config", ""),
		object("v1", "Secret", "namespace: team1, name: credentials", secretData("user", []byte("admin"))),
		object("v1", "Secret", "namespace: team1, name: helm", "type: helm.sh/release.v1"),
		object("storage.k8s.io/v1", "CSIDriver", "name: csi.spiffe.io", ""),
	}}.connect(t)
	reader.readSidecarNeeds()
	reader.ReadSecretKeys(t.Context(), reader.Snapshot, []types.NamespacedName{{Namespace: "team1", Name: "credentials"}})

	wantConfigMaps := map[types.NamespacedName]map[string]string{
		{Namespace: "team1", Name: "authbridge-config"}: {"ISSUER": "i"},
	}
	assert.Equal(t, wantConfigMaps, reader.ConfigMaps)
	wantKeys := map[types.NamespacedName]sets.Set[string]{
		{Namespace: "team1", Name: "credentials"}: sets.New("user"),
	}
	assert.Equal(t, wantKeys, reader.SecretKeys)
	assert.Equal(t, sets.New("csi.spiffe.io"), reader.Drivers)
}
