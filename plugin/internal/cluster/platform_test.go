package cluster

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/release"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

func TestReadPlatform(t *testing.T) {
	denyJobs := func(w http.ResponseWriter, request *http.Request) {
		var review authorizationv1.SubjectAccessReview
		assert.NoError(t, json.NewDecoder(request.Body).Decode(&review))
		assert.Equal(t, "system:serviceaccount:kagenti:server", review.Spec.User)
		assert.Contains(t, review.Spec.Groups, "system:serviceaccounts:kagenti")
		review.Status.Allowed = review.Spec.ResourceAttributes.Resource != "jobs"
		respond(w, http.StatusCreated, review)
	}
	cluster := fakeCluster{
		objects: healthyInstall(
			object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: "+CRDName, ""),
			object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: widgets.example.com", ""),
			object("v1", "Node", "name: linux", "status: {nodeInfo: {kubeletVersion: v1.33.1}}"),
			object("v1", "Node", "name: windows, labels: {kubernetes.io/os: windows}", ""),
			object("v1", "Pod", "namespace: kagenti, name: server, labels: {app: server}", ""),
			object("v1", "Pod", "namespace: kagenti, name: other", ""),
			helmRecord(t, 1, release.StatusFailed),
			helmRecord(t, 2, release.StatusDeployed),
			helmRecord(t, 3, release.StatusFailed),
		),
		handlers: map[string]http.HandlerFunc{"POST /apis/authorization.k8s.io/v1/subjectaccessreviews": denyJobs},
	}
	reader := cluster.connect(t)
	require.NoError(t, reader.readInstall("", ""))
	reader.readPlatform()

	require.Empty(t, reader.Unread)
	assert.Equal(t, "agentruntimes.agent.kagenti.dev", reader.RuntimeCRDs[0].GetName())
	assert.Empty(t, reader.UnservedCRDs)
	assert.Equal(t, map[string]string{"linux": "v1.33.1"}, reader.Kubelets)
	assert.Equal(t, 3, reader.Install.Release.Version)
	assert.Equal(t, 2, reader.Install.DeployedRevision)
	require.Len(t, reader.Install.Pods, 1)
	assert.Equal(t, "server", reader.Install.Pods[0].Name)
	wantDenied := []authorizationv1.ResourceAttributes{{Verb: "get", Group: "batch", Resource: "jobs"}}
	assert.Equal(t, wantDenied, reader.Denied)
}

func TestReadPlatformWithoutReleasesOrAccessReviews(t *testing.T) {
	reader := fakeCluster{objects: healthyInstall(), forbidden: []string{"secrets"}}.connect(t)
	require.NoError(t, reader.readInstall("", ""))
	reader.readPlatform()

	assert.ElementsMatch(t, []Source{SourceReleases, SourceAccess}, slices.Collect(maps.Keys(reader.Unread)))
	assert.Nil(t, reader.Install.Release)
	assert.Empty(t, reader.Denied)
}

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
