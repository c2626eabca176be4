package cluster

import (
	"fmt"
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

func TestBeyondTheLimitSecretsAreOnlyLookedUp(t *testing.T) {
	var names []types.NamespacedName
	for i := range MaxSecretsRead + 2 {
		names = append(names, types.NamespacedName{Namespace: "team1", Name: fmt.Sprintf("s%03d", i)})
	}
	first := names[0]
	last := names[len(names)-1]
	reader := fakeCluster{objects: []string{
		object("v1", "Secret", "namespace: team1, name: "+first.Name, secretData("key", []byte("a"))),
		object("v1", "Secret", "namespace: team1, name: "+last.Name, secretData("key", []byte("a"))),
		object("v1", "Secret", "namespace: team1, name: unrelated", secretData("key", []byte("a"))),
	}}.connect(t)

	reader.ReadSecretKeys(t.Context(), reader.Snapshot, names)

	assert.Equal(t, map[types.NamespacedName]sets.Set[string]{first: sets.New("key")}, reader.SecretKeys)
	assert.Equal(t, sets.New(last), reader.UnopenedSecrets)
}
