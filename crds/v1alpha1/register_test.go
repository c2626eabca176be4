package v1alpha1

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/yaml"
)

func TestAddToSchemeLetsAClientDecodeAndList(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme).UniversalDeserializer()

	object, err := runtime.Decode(decoder, []byte(
		`{"apiVersion": "agent.kagenti.dev/v1alpha1", "kind": "AgentRuntime", "spec": {"type": "tool"}}`))
	require.NoError(t, err)
	require.IsType(t, &AgentRuntime{}, object)
	assert.Equal(t, "tool", object.(*AgentRuntime).Spec.Type)

	list, err := runtime.Decode(decoder, []byte(
		`{"apiVersion": "agent.kagenti.dev/v1alpha1", "kind": "AgentRuntimeList", "items": [{}, {}]}`))
	require.NoError(t, err)
	require.IsType(t, &AgentRuntimeList{}, list)
	assert.Len(t, list.(*AgentRuntimeList).Items, 2)

	query, err := runtime.NewParameterCodec(scheme).EncodeParameters(&metav1.ListOptions{Limit: 5}, GroupVersion)
	require.NoError(t, err)
	assert.Equal(t, "limit=5", query.Encode())
}

func TestResourceMatchesTheCRD(t *testing.T) {
	data, err := os.ReadFile("../agent.kagenti.dev_agentruntimes.yaml")
	require.NoError(t, err)
	var crd struct {
		Spec struct {
			Group    string
			Names    struct{ Plural string }
			Versions []struct{ Name string }
		}
	}
	require.NoError(t, yaml.Unmarshal(data, &crd))

	assert.Equal(t, crd.Spec.Group, AgentRuntimes.Group)
	assert.Equal(t, crd.Spec.Names.Plural, AgentRuntimes.Resource)
	require.Len(t, crd.Spec.Versions, 1)
	assert.Equal(t, crd.Spec.Versions[0].Name, AgentRuntimes.Version)
}
