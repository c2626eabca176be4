package admission

import (
	"io"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// BenchmarkOrdinaryPod admits the 2 KB Pod of make bench without TLS or a cluster, for a CPU profile of the handler.
func BenchmarkOrdinaryPod(b *testing.B) {
	podYAML, err := os.ReadFile("../../../ci/bench/sample-pod.yaml")
	require.NoError(b, err)
	podJSON, err := yaml.YAMLToJSON(podYAML)
	require.NoError(b, err)
	review := reviewWith(agentPod, string(podJSON))

	// The API server gives the token's volume another name in each Pod.
	reviews := make([]string, 1024)
	for i := range reviews {
		reviews[i] = strings.ReplaceAll(review, "kube-api-access-x7k2p", "kube-api-access-"+rand.String(5))
	}
	handler := newTestHandler(b, "{auth: {issuer: 'https://keycloak.example'}}", &fakeCluster{}, io.Discard)
	body := strings.NewReader(review)
	request := newPost(names.InjectPath, body)
	recorder := httptest.NewRecorder()

	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		body.Reset(reviews[i%len(reviews)])
		recorder.Body.Reset()
		handler.ServeHTTP(recorder, request)
	}
	require.Contains(b, recorder.Body.String(), "JSONPatch")
}
