package cluster

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

var weather = owner.Link{Group: "apps", Kind: "Deployment", Name: "weather"}

func newAgentRuntime(namespace, name string, target owner.Link) *unstructured.Unstructured {
	targetRef := map[string]any{"apiVersion": target.Group + "/v1", "kind": target.Kind, "name": target.Name}
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(),
		"kind":       "AgentRuntime",
		"metadata":   map[string]any{"namespace": namespace, "name": name},
		"spec":       map[string]any{"targetRef": targetRef},
	}}
}

func newClient(objects ...runtime.Object) *fake.FakeDynamicClient {
	listKinds := map[schema.GroupVersionResource]string{
		v1alpha1.AgentRuntimes: "AgentRuntimeList",
		rossoctlAgentRuntimes:  "AgentRuntimeList",
	}
	return fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds, objects...)
}

// startAgentRuntimes runs an index in a synctest bubble, and returns once it has nothing left to do.
func startAgentRuntimes(t *testing.T, index *AgentRuntimes) {
	go func() { assert.NoError(t, index.Start(t.Context())) }()
	synctest.Wait()
}

func namesTargeting(index *AgentRuntimes, namespace string, target owner.Link) []string {
	var names []string
	for _, agentRuntime := range index.Targeting(namespace, target) {
		names = append(names, agentRuntime.Name)
	}
	return names
}

func TestTargetingMatchesNamespaceGroupKindAndName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		index := NewAgentRuntimes(clientsFor(newClient(
			newAgentRuntime("team1", "first", weather),
			newAgentRuntime("team1", "second", weather),
			newAgentRuntime("team2", "other-namespace", weather),
			newAgentRuntime("team1", "other-group", owner.Link{Group: "x.dev", Kind: "Deployment", Name: "weather"}),
			newAgentRuntime("team1", "other-kind", owner.Link{Group: "apps", Kind: "StatefulSet", Name: "weather"}),
			newAgentRuntime("team1", "other-name", owner.Link{Group: "apps", Kind: "Deployment", Name: "news"}),
		)), AgentRuntimeOptions{})
		require.EqualError(t, index.Ready(), "the AgentRuntimes have not been read yet")

		startAgentRuntimes(t, index)
		require.NoError(t, index.Ready())
		assert.ElementsMatch(t, []string{"first", "second"}, namesTargeting(index, "team1", weather))
	})
}

func TestIndexTracksChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		resource := client.Resource(v1alpha1.AgentRuntimes).Namespace("team1")
		index := NewAgentRuntimes(clientsFor(client), AgentRuntimeOptions{})
		startAgentRuntimes(t, index)

		_, err := resource.Create(t.Context(), newAgentRuntime("team1", "a", weather), metav1.CreateOptions{})
		require.NoError(t, err)
		synctest.Wait()
		assert.Equal(t, []string{"a"}, namesTargeting(index, "team1", weather))

		news := owner.Link{Group: "apps", Kind: "Deployment", Name: "news"}
		_, err = resource.Update(t.Context(), newAgentRuntime("team1", "a", news), metav1.UpdateOptions{})
		require.NoError(t, err)
		synctest.Wait()
		assert.Empty(t, namesTargeting(index, "team1", weather))
		assert.Equal(t, []string{"a"}, namesTargeting(index, "team1", news))

		require.NoError(t, resource.Delete(t.Context(), "a", metav1.DeleteOptions{}))
		synctest.Wait()
		assert.Empty(t, namesTargeting(index, "team1", news))
	})
}

func TestAFieldOfTheWrongTypeDoesNotFailTheList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		malformed := newAgentRuntime("team1", "malformed", weather)
		require.NoError(t, unstructured.SetNestedField(malformed.Object, "on", "spec", "trace"))
		client := newClient(malformed, newAgentRuntime("team1", "valid", weather))
		index := NewAgentRuntimes(clientsFor(client), AgentRuntimeOptions{})
		startAgentRuntimes(t, index)

		assert.ElementsMatch(t, []string{"malformed", "valid"}, namesTargeting(index, "team1", weather))
	})
}

func TestIndexIsReadyWithoutTheCRD(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		client.PrependReactor("list", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewNotFound(v1alpha1.AgentRuntimes.GroupResource(), "")
		})
		index := NewAgentRuntimes(clientsFor(client), AgentRuntimeOptions{})
		startAgentRuntimes(t, index)

		require.NoError(t, index.Ready())
		assert.Empty(t, index.Targeting("team1", weather))
	})
}

func newRossoctlRuntime(name string) *unstructured.Unstructured {
	agentRuntime := newAgentRuntime("team1", name, weather)
	agentRuntime.SetAPIVersion("agent.rossoctl.dev/v1alpha1")
	return agentRuntime
}

func TestRossoctlRuntimesAreReadOnlyWithTheOption(t *testing.T) {
	tests := []struct {
		name    string
		options AgentRuntimeOptions
		want    []string
	}{
		{name: "off", options: AgentRuntimeOptions{}, want: []string{"kagenti"}},
		{name: "on", options: AgentRuntimeOptions{Rossoctl: true}, want: []string{"kagenti", "rossoctl"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := newClient(newRossoctlRuntime("rossoctl"), newAgentRuntime("team1", "kagenti", weather))
				index := NewAgentRuntimes(clientsFor(client), test.options)
				startAgentRuntimes(t, index)

				require.NoError(t, index.Ready())
				assert.Equal(t, test.want, namesTargeting(index, "team1", weather))
			})
		})
	}
}

func TestReadinessWaitsForTheRossoctlGroupUnlessItIsAbsent(t *testing.T) {
	resource := rossoctlAgentRuntimes.GroupResource()
	tests := []struct {
		name       string
		listErr    error
		wantSynced bool
	}{
		{name: "no CRD", listErr: apierrors.NewNotFound(resource, ""), wantSynced: true},
		{name: "no permission", listErr: apierrors.NewForbidden(resource, "", assert.AnError), wantSynced: false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := newClient(newAgentRuntime("team1", "kagenti", weather))
				client.PrependReactor("list", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
					return action.GetResource() == rossoctlAgentRuntimes, nil, test.listErr
				})
				index := NewAgentRuntimes(clientsFor(client), AgentRuntimeOptions{Rossoctl: true})
				startAgentRuntimes(t, index)

				assert.Equal(t, test.wantSynced, index.HasSynced())
				assert.Equal(t, []string{"kagenti"}, namesTargeting(index, "team1", weather))
			})
		})
	}
}

func TestErrorEventsAreNotConverted(t *testing.T) {
	status := &unstructured.Unstructured{Object: map[string]any{"kind": "Status", "code": int64(410)}}

	event := newBudget().convertEvent(apiwatch.Event{Type: apiwatch.Error, Object: status})

	assert.Same(t, status, event.Object)
}
