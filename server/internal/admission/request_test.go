package admission

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/internal/connlimit"
)

func TestRequestsThatAreNotReviewsGet4xx(t *testing.T) {
	postBody := func(body string) *http.Request { return newPost(names.InjectPath, strings.NewReader(body)) }
	wrongType := postBody(agentReview)
	wrongType.Header.Set("Content-Type", "text/plain")
	oversized := strings.Repeat(" ", maxBodySize+1)

	tests := []struct {
		name       string
		request    *http.Request
		wantStatus int
		wantBody   string
		wantAllow  string
	}{
		{name: "no route", request: newPost("/", nil), wantStatus: 404, wantBody: "the webhook is at " + names.InjectPath},
		{
			name:       "GET",
			request:    httptest.NewRequest(http.MethodGet, names.InjectPath, nil),
			wantStatus: 405,
			wantBody:   "use POST",
			wantAllow:  "POST",
		},
		{name: "content type", request: wrongType, wantStatus: 415, wantBody: "use Content-Type: application/json"},
		{name: "large", request: postBody(oversized), wantStatus: 413, wantBody: "the body is over 7 MiB"},
		{
			name:       "large and chunked",
			request:    newPost(names.InjectPath, io.MultiReader(strings.NewReader(oversized))),
			wantStatus: 413,
			wantBody:   "the body is over 7 MiB",
		},
		{
			name:       "unreadable body",
			request:    newPost(names.InjectPath, iotest.ErrReader(errors.New("connection reset"))),
			wantStatus: 400,
			wantBody:   "cannot read the body: connection reset",
		},
		{name: "empty", request: postBody(""), wantStatus: 400, wantBody: "the body is not an AdmissionReview"},
		{name: "truncated", request: postBody(agentReview[:90]), wantStatus: 400, wantBody: "unexpected EOF"},
		{name: "nested deeply", request: postBody(`{"x":` + strings.Repeat("[", 1e6)), wantStatus: 400},
		{name: "null", request: postBody("null"), wantStatus: 400, wantBody: "expected apiVersion"},
		{
			name:       "no uid",
			request:    postBody(reviewWith(`"uid"`, `"x"`)),
			wantStatus: 400,
			wantBody:   "request.uid is missing",
		},
		{
			name:       "long uid",
			request:    postBody(reviewWith("u1", strings.Repeat("u", maxUIDLength+1))),
			wantStatus: 400,
			wantBody:   "request.uid is over 256 bytes",
		},
		{
			name:       "no object",
			request:    postBody(reviewWith(`"object"`, `"x"`)),
			wantStatus: 400,
			wantBody:   "request.object is missing",
		},
		{
			name:       "old version",
			request:    postBody(reviewWith(`k8s.io/v1"`, `k8s.io/v1beta1"`)),
			wantStatus: 400,
			wantBody:   "expected apiVersion admission.k8s.io/v1 and kind AdmissionReview",
		},
		{
			name:       "not a Pod's shape",
			request:    postBody(reviewWith(`[{"name":"app"}]`, `7`)),
			wantStatus: 400,
			wantBody:   "/request/object/spec/containers",
		},
		{name: "Git route, not JSON", request: newPost(mirrorGitPath, strings.NewReader("x")), wantStatus: 400},
		{name: "Git route, not a review", request: newPost(mirrorGitPath, strings.NewReader("{}")), wantStatus: 400},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var log bytes.Buffer
			counted := admissionsTotal("bad-request", "").Track(t)
			recorder := httptest.NewRecorder()

			newTestHandler(t, "{}", &fakeCluster{}, &log).ServeHTTP(recorder, test.request)

			assert.Equal(t, test.wantStatus, recorder.Code)
			assert.Contains(t, recorder.Body.String(), test.wantBody)
			assert.Equal(t, test.wantAllow, recorder.Header().Get("Allow"))
			assert.Equal(t, "WARN", onlyLogLine(t, &log).Level)
			assert.Equal(t, 1, counted())
		})
	}
}

func TestContentTypeMayHaveParameters(t *testing.T) {
	request := newPost(names.InjectPath, nil)
	request.Header.Set("Content-Type", "application/json; charset=utf-8")

	assert.Nil(t, validateRequest(httptest.NewRecorder(), request))
}

func TestAdmissionTimeout(t *testing.T) {
	tests := []struct {
		name  string
		query string
		want  time.Duration
	}{
		{name: "from the API server", query: "timeout=5s", want: 3500 * time.Millisecond},
		{name: "absent", query: "", want: 7 * time.Second},
		{name: "unreadable", query: "timeout=soon", want: 7 * time.Second},
		{name: "negative", query: "timeout=-1s", want: 7 * time.Second},
		{name: "over the maximum", query: "timeout=1h", want: 21 * time.Second},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, admissionTimeout(newPost(names.InjectPath+"?"+test.query, nil)))
		})
	}
}

// fill takes all of a budget for a busy connection, and returns a function that gives it back.
func fill(t *testing.T, budget *connlimit.Budget, limit connlimit.Limit) (release func()) {
	var holders []*connlimit.Conn
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	for size := limit.Capacity; size > limit.FreeShare; size /= 2 {
		holder := &connlimit.Conn{}
		if budget.Acquire(expired, holder, size) {
			holder.MarkBusy()
			holders = append(holders, holder)
		}
	}
	return func() {
		for _, holder := range holders {
			budget.Release(holder)
		}
	}
}

func TestOnlyLargeBodiesWaitForMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := newTestHandler(t, "{}", &fakeCluster{}, io.Discard)
		largest := agentReview + strings.Repeat(" ", maxBodySize-len(agentReview))
		overloaded := admissionsTotal("error", "overloaded").Track(t)
		release := fill(t, handler.bodies, bodyLimit)

		assert.True(t, decodeResponse(t, post(handler, names.InjectPath, agentReview)).Allowed)
		rejected := post(handler, names.InjectPath, largest)
		assert.Equal(t, http.StatusServiceUnavailable, rejected.Code)
		assert.Equal(t, "[overloaded] too many large Pods arrived at once. Fix: retry\n", rejected.Body.String())
		assert.Equal(t, 1, overloaded())

		release()
		assert.True(t, decodeResponse(t, post(handler, names.InjectPath, largest)).Allowed)
		assert.True(t, decodeResponse(t, post(handler, names.InjectPath, largest)).Allowed, "the first returned its share")
	})
}

func TestOnlyPodsWithManyItemsWaitForMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := newTestHandler(t, "{}", &fakeCluster{}, io.Discard)
		large := reviewWithVariables(10, 2400)
		release := fill(t, handler.items, itemLimit)

		assert.True(t, decodeResponse(t, post(handler, names.InjectPath, agentReview)).Allowed)
		denial := decodeResponse(t, post(handler, names.InjectPath, large))
		require.False(t, denial.Allowed)
		assert.Contains(t, denial.Result.Message, "[overloaded]")

		release()
		assert.True(t, decodeResponse(t, post(handler, names.InjectPath, large)).Allowed)
		assert.True(t, decodeResponse(t, post(handler, names.InjectPath, large)).Allowed, "the first returned its share")
	})
}

func TestASmallBodyNeverGetsALargeBuffer(t *testing.T) {
	large := getBuffer(1 << 20)
	large.WriteString("an earlier body")
	bufferPool.Put(large)

	small := getBuffer(100)

	assert.Zero(t, small.Len())
	assert.Less(t, small.Cap(), 20<<10)
}
