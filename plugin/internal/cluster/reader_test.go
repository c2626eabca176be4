package cluster

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestConnect(t *testing.T) {
	reader := fakeCluster{}.connect(t)
	assert.True(t, reader.Live)
	assert.Equal(t, "v1.34.0", reader.ServerVersion)
	assert.Empty(t, reader.Unread)
}

func TestConnectFails(t *testing.T) {
	tests := []struct {
		name    string
		handler http.HandlerFunc
		want    string
	}{
		{
			name:    "bad credentials",
			handler: func(w http.ResponseWriter, _ *http.Request) { respondError(w, http.StatusUnauthorized, "who?") },
			want:    "the cluster at %s rejects your credentials; log in again, or check --kube-context",
		},
		{
			name:    "a transport error",
			handler: func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) },
			want:    "cannot reach the cluster at %s: stopped after 10 redirects; check --kube-context and KUBECONFIG",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			server := httptest.NewServer(test.handler)
			defer server.Close()
			_, err := Connect(t.Context(), &rest.Config{Host: server.URL}, "test", func(string) {})
			assert.EqualError(t, err, fmt.Sprintf(test.want, server.URL))
		})
	}
}

func TestAForbiddenListMarksOnlyItsSourceAsUnread(t *testing.T) {
	sources := map[string]Source{
		"validatingwebhookconfigurations": SourceConfigurations,
		"mutatingadmissionpolicies":       SourcePolicies,
		"namespaces":                      SourceNamespaces,
		"services":                        SourceServices,
		"endpointslices":                  SourceEndpoints,
		"customresourcedefinitions":       SourceCRD,
		"nodes":                           SourceNodes,
		"events":                          SourceEvents,
		"limitranges":                     SourceLimitRanges,
		"jobs":                            SourceAgents,
		"agentruntimes":                   SourceRuntimes,
		"widgets":                         SourceTargets,
		"configmaps":                      SourceConfigMaps,
		"secrets":                         SourceSecrets,
		"csidrivers":                      SourceDrivers,
	}
	objects := []string{webhookConfiguration("name: a", viaService), agentRuntime("w", "example.com/v1", "Widget", "")}
	for resource, source := range sources {
		t.Run(resource, func(t *testing.T) {
			reader := fakeCluster{objects: objects, forbidden: []string{resource}}.connect(t)
			reader.readBackends()
			reader.readPlatform()
			reader.readAgents(metav1.NamespaceAll)
			reader.readSidecarNeeds()
			reader.ReadSecretKeys(t.Context(), reader.Snapshot, []types.NamespacedName{{Namespace: "team1", Name: "a"}})

			wantUnread := []Source{source}
			if source == SourceServices {
				wantUnread = append(wantUnread, SourceAgentServices)
			}
			require.ElementsMatch(t, wantUnread, slices.Collect(maps.Keys(reader.Unread)))
			want := finding.Finding{
				Code:     codes.NotChecked,
				Severity: finding.Skipped,
				Subject:  finding.Subject{Object: string(source)},
				Message:  "could not be read: " + resource + " is forbidden",
				Fix:      "run this as a user who has that permission",
			}
			assert.Equal(t, want, finding.Unread(source, reader.Unread[source]))
		})
	}
}

func TestOnlyAReadThatFailsMakesTheResultIncomplete(t *testing.T) {
	for code, wantFailure := range map[int]bool{http.StatusForbidden: false, http.StatusTooManyRequests: true, http.StatusBadGateway: true} {
		handlers := map[string]http.HandlerFunc{
			"GET /api/v1/namespaces/team1/events": func(w http.ResponseWriter, _ *http.Request) { respondError(w, code, "no") },
		}
		// An invalid ConfigMap is a finding, and no failed read.
		objects := []string{namespace("team1", ""), chartDeployment("kagenti", "prod"), serverConfigMap("proxy: 1"), featureGatesConfigMap}

		s, err := fakeCluster{objects: objects, handlers: handlers}.connect(t).Read(t.Context(), Want{Namespace: "team1", Agents: true})

		require.NoError(t, err)
		require.Error(t, s.Unread[SourceEvents])
		require.Error(t, s.Unread[SourceServerConfig])
		assert.Equal(t, wantFailure, s.FailedRead() != nil, code)
	}
}
