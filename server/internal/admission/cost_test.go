package admission

import (
	"bytes"
	"io"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// admitting returns one admission of a Pod with that many variables.
func admitting(t testing.TB, variables int) func() {
	env := strings.TrimSuffix(strings.Repeat(`{"name":"SETTING","value":"some value"},`, variables), ",")
	body, err := io.ReadAll(changed(`{"name":"app"}`, `{"name":"app","env":[`+env+`]}`))
	require.NoError(t, err)
	handler, reader, answer := newTestHandler(t, emptyCluster{}, io.Discard), bytes.NewReader(body), httptest.NewRecorder()
	request := post(reader)
	admit := func() {
		reader.Reset(body)
		answer.Body.Reset()
		handler.ServeHTTP(answer, request)
	}
	admit()
	require.Contains(t, answer.Body.String(), "JSONPatch")
	return admit
}

func TestAllocationsAreFewAndDoNotFollowThePodsSize(t *testing.T) {
	small, large := testing.AllocsPerRun(100, admitting(t, 1)), testing.AllocsPerRun(100, admitting(t, 1000))
	assert.Less(t, small, 100.0)
	assert.Less(t, large-small, 20.0)
}

func BenchmarkAdmission(b *testing.B) {
	admit := admitting(b, 10)
	b.ReportAllocs()
	for b.Loop() {
		admit()
	}
}
