package admission

import (
	"io"
	"math"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newAdmitFunc returns a function that admits one Pod with that many environment variables.
func newAdmitFunc(t testing.TB, variables int) func() {
	env := strings.Repeat(`{"name":"SETTING","value":"some value"},`, variables)
	review := reviewWith(`{"name":"app"}`, `{"name":"app","env":[`+strings.TrimSuffix(env, ",")+`]}`)
	handler := newTestHandler(t, "{}", &fakeCluster{}, io.Discard)
	body := strings.NewReader(review)
	request := newPost(InjectPath, body)
	recorder := httptest.NewRecorder()
	admit := func() {
		body.Reset(review)
		recorder.Body.Reset()
		handler.ServeHTTP(recorder, request)
	}
	admit()
	require.Contains(t, recorder.Body.String(), "JSONPatch")
	return admit
}

// fewestAllocations measures a run that found every pooled object. An average would not do:
// under the race detector, sync.Pool drops a quarter of what it is given, at random.
func fewestAllocations(run func()) float64 {
	fewest := math.Inf(1)
	for range 50 {
		fewest = min(fewest, testing.AllocsPerRun(1, run))
	}
	return fewest
}

func TestAllocationsAreFewAndIndependentOfPodSize(t *testing.T) {
	small := fewestAllocations(newAdmitFunc(t, 1))
	large := fewestAllocations(newAdmitFunc(t, 1000))

	t.Logf("allocations: %v for a small Pod, %v for a large one", small, large)
	assert.Less(t, small, 100.0)
	assert.Less(t, large-small, 20.0)
}

func BenchmarkAdmission(b *testing.B) {
	admit := newAdmitFunc(b, 10)
	b.ReportAllocs()
	for b.Loop() {
		admit()
	}
}
