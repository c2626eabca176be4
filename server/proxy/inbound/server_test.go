package inbound

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/net/http2"
)

// These tests run on synctest's clock, so a wait takes no time.

func TestSlowCallersAreClosed(t *testing.T) {
	for name, test := range map[string]struct {
		sent  string
		limit time.Duration
	}{
		"silent":              {"", readTimeout},
		"in the headers":      {"GET /mcp HTTP/1.1\r\nHost: ", readTimeout},
		"in a refused body":   {requestText("POST /mcp", "Content-Length: 2") + "x", readTimeout},
		"refused by net/http": {requestText("POST /mcp", "Expect: nothing", "Transfer-Encoding: chunked"), readTimeout},
		"idle":                {requestText("GET /healthz"), idleTimeout},
		"in HTTP/2's start":   {http2.ClientPreface, readTimeout},
		"idle in HTTP/2":      {string(http2Request(nil)), idleTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()

				drain(sendInMemory(t, new(recorder), []byte(test.sent)))

				// net/http lets the last answer arrive before it closes.
				assert.LessOrEqual(t, time.Since(start), test.limit+time.Second)
				time.Sleep(time.Minute)
			})
		})
	}
}

func TestStrangerThatDoesNotReadIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := sendInMemory(t, http.HandlerFunc(streamForever), []byte(requestText("GET /healthz?length=1000")))

		time.Sleep(time.Minute)

		assert.NotContains(t, drain(conn), firstEvent)
	})
}

func TestQuietStreamIsNotCutOff(t *testing.T) {
	slowApp := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for _, event := range []string{"first", "last"} {
			time.Sleep(24 * time.Hour)
			fmt.Fprintln(w, event)
			w.(http.Flusher).Flush()
		}
	})
	withToken := []testRequest{{method: "GET", host: "agent", target: "/events", headers: []string{"Authorization: Bearer " + goodToken}}}
	open := []testRequest{{method: "GET", host: "agent", target: "/healthz"}}
	for _, request := range [][]byte{http1Request(withToken), http2Request(withToken), http1Request(open), http2Request(open)} {
		synctest.Test(t, func(t *testing.T) {
			assert.Contains(t, drain(sendInMemory(t, slowApp, request)), "last\n")
		})
	}
}

func TestSlowUploadIsNotCutOff(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	synctest.Test(t, func(t *testing.T) {
		conn := sendInMemory(t, echo, []byte(requestText("POST /mcp", "Authorization: Bearer "+goodToken, "Content-Length: 4")))

		time.Sleep(24 * time.Hour)
		fmt.Fprint(conn, "late")

		assert.Contains(t, drain(conn), "late")
	})
}
