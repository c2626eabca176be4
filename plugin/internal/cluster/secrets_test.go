package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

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
