package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAMislabelledPodWithoutAControllerIsFound(t *testing.T) {
	const dotted = "labels: {kagenti.io.type: agent}"
	reader := fakeCluster{objects: []string{
		object("v1", "Pod", "namespace: team1, name: bare, "+dotted, ""),
		object("v1", "Pod", "namespace: team1, name: owned, "+dotted+", "+ownedByDeployment, ""),
		object("v1", "Pod", "namespace: team1, name: plain", ""),
	}}.connect(t)
	reader.readAgents(metav1.NamespaceAll)

	require.Len(t, reader.Suspects, 1)
	assert.Equal(t, "Pod team1/bare", reader.Suspects[0].Subject().Object)
}
