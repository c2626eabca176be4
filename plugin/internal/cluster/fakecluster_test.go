package cluster

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// servedKind is a kind that the fake API server has in its discovery documents.
type servedKind struct {
	apiVersion    string
	kind          string
	clusterScoped bool
	shortNames    []string
}

func (k servedKind) resource() string {
	lower := strings.ToLower(k.kind)
	if stem, ok := strings.CutSuffix(lower, "y"); ok {
		return stem + "ies"
	}
	return lower + "s"
}

func (k servedKind) pathPrefix() string {
	if k.apiVersion == "v1" {
		return "/api/v1"
	}
	return "/apis/" + k.apiVersion
}

var servedKinds = []servedKind{
	{apiVersion: "v1", kind: "ConfigMap"},
	{apiVersion: "v1", kind: "Event"},
	{apiVersion: "v1", kind: "LimitRange"},
	{apiVersion: "v1", kind: "Namespace", clusterScoped: true},
	{apiVersion: "v1", kind: "Node", clusterScoped: true},
	{apiVersion: "v1", kind: "Pod"},
	{apiVersion: "v1", kind: "Secret"},
	{apiVersion: "v1", kind: "Service"},
	{apiVersion: "v1", kind: "ServiceAccount"},
	{apiVersion: "apps/v1", kind: "Deployment", shortNames: []string{"deploy"}},
	{apiVersion: "apps/v1", kind: "ReplicaSet"},
	{apiVersion: "apps/v1", kind: "StatefulSet"},
	{apiVersion: "batch/v1", kind: "Job"},
	{apiVersion: "apiregistration.k8s.io/v1", kind: "APIService", clusterScoped: true},
	{apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice"},
	{apiVersion: "storage.k8s.io/v1", kind: "CSIDriver", clusterScoped: true},
	{apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", clusterScoped: true},
	{apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration", clusterScoped: true},
	{apiVersion: "admissionregistration.k8s.io/v1", kind: "ValidatingWebhookConfiguration", clusterScoped: true},
	{apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingAdmissionPolicy", clusterScoped: true},
	{apiVersion: "admissionregistration.k8s.io/v1", kind: "ValidatingAdmissionPolicyBinding", clusterScoped: true},
	{apiVersion: "agent.kagenti.dev/v1alpha1", kind: "AgentRuntime"},
	{apiVersion: "cert-manager.io/v1", kind: "Certificate"},
	{apiVersion: "example.com/v1", kind: "Widget"},
}

// fakeCluster is an API server on loopback that serves a fixed set of objects, two to a page.
type fakeCluster struct {
	// objects are in YAML.
	objects []string
	// forbidden are the resources that the user may not read.
	forbidden []string
	// handlers serve further requests, by their http.ServeMux pattern.
	handlers map[string]http.HandlerFunc
}

// connect starts the server, and returns a reader that has read the webhooks.
func (c fakeCluster) connect(t *testing.T) *reader {
	t.Setenv("HELM_DRIVER", "")
	mux := http.NewServeMux()
	serveDiscovery(mux)
	objects := parseObjects(t, c.objects...)
	for _, kind := range servedKinds {
		handler := c.readHandler(t, kind, objects)
		mux.Handle("GET "+kind.pathPrefix()+"/"+kind.resource(), handler)
		if kind.clusterScoped {
			mux.Handle("GET "+kind.pathPrefix()+"/"+kind.resource()+"/{name}", handler)
		} else {
			collection := "GET " + kind.pathPrefix() + "/namespaces/{namespace}/" + kind.resource()
			mux.Handle(collection, handler)
			mux.Handle(collection+"/{name}", handler)
		}
	}
	for pattern, handler := range c.handlers {
		mux.Handle(pattern, handler)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	config := &rest.Config{Host: server.URL, QPS: -1}
	config.ContentType = "application/json"
	client, err := Connect(t.Context(), config, "test", func(string) {})
	require.NoError(t, err)
	s, err := client.Read(t.Context(), Want{})
	require.NoError(t, err)
	return &reader{Client: client, Snapshot: s, ctx: t.Context()}
}

func serveDiscovery(mux *http.ServeMux) {
	documents := map[string]any{
		"/version": map[string]string{"gitVersion": "v1.34.0"},
		"/api":     metav1.APIVersions{Versions: []string{"v1"}},
	}
	var groups metav1.APIGroupList
	for _, kind := range servedKinds {
		resources, known := documents[kind.pathPrefix()].(metav1.APIResourceList)
		resources.GroupVersion = kind.apiVersion
		resources.APIResources = append(resources.APIResources, metav1.APIResource{
			Name:       kind.resource(),
			Kind:       kind.kind,
			Namespaced: !kind.clusterScoped,
			ShortNames: kind.shortNames,
		})
		documents[kind.pathPrefix()] = resources

		group, groupVersion, hasGroup := strings.Cut(kind.apiVersion, "/")
		if hasGroup && !known {
			only := metav1.GroupVersionForDiscovery{GroupVersion: kind.apiVersion, Version: groupVersion}
			groups.Groups = append(groups.Groups, metav1.APIGroup{
				Name:             group,
				Versions:         []metav1.GroupVersionForDiscovery{only},
				PreferredVersion: only,
			})
		}
	}
	documents["/apis"] = groups
	for urlPath, document := range documents {
		mux.HandleFunc("GET "+urlPath, func(w http.ResponseWriter, _ *http.Request) {
			respond(w, http.StatusOK, document)
		})
	}
}

// readHandler serves get and list requests for one kind.
func (c fakeCluster) readHandler(t *testing.T, kind servedKind, objects []manifests.Object) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if slices.Contains(c.forbidden, kind.resource()) {
			respondError(w, http.StatusForbidden, kind.resource()+" is forbidden")
			return
		}
		items := []map[string]any{}
		for _, object := range objects {
			if object.GetKind() == kind.kind && matchesRequest(t, object, request) {
				items = append(items, object.Object)
			}
		}
		switch {
		case request.PathValue("name") == "":
			respond(w, http.StatusOK, pageOf(kind, items, request.FormValue("continue")))
		case len(items) == 0:
			respondError(w, http.StatusNotFound, "not found")
		default:
			respond(w, http.StatusOK, items[0])
		}
	}
}

func matchesRequest(t *testing.T, object manifests.Object, request *http.Request) bool {
	labelSelector, err := labels.Parse(request.FormValue("labelSelector"))
	if err != nil {
		t.Errorf("the reader sent a malformed label selector: %v", err)
		return false
	}
	fieldSelector := fields.ParseSelectorOrDie(request.FormValue("fieldSelector"))
	secretType, _ := object.Object["type"].(string)

	return slices.Contains([]string{"", object.GetNamespace()}, request.PathValue("namespace")) &&
		slices.Contains([]string{"", object.GetName()}, request.PathValue("name")) &&
		labelSelector.Matches(labels.Set(object.GetLabels())) &&
		fieldSelector.Matches(fields.Set{"metadata.name": object.GetName(), "type": secretType})
}

func pageOf(kind servedKind, items []map[string]any, continueToken string) map[string]any {
	const pageSize = 2
	start, _ := strconv.Atoi(continueToken) // The first page has no token.
	end := min(start+pageSize, len(items))
	var metadata metav1.ListMeta
	if end < len(items) {
		metadata.Continue = strconv.Itoa(end)
	}
	return map[string]any{
		"apiVersion": kind.apiVersion,
		"kind":       kind.kind + "List",
		"metadata":   metadata,
		"items":      items[start:end],
	}
}

func respond(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The client reports a broken response.
}

func respondError(w http.ResponseWriter, code int, message string) {
	respond(w, code, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure,
		Code:     int32(code),
		Message:  message,
	})
}
