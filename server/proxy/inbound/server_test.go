package inbound

import (
	"fmt"
	"net/http"
	"strings"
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
		"silent":            {"", headersTimeout},
		"in the headers":    {"GET /mcp HTTP/1.1\r\nHost: ", headersTimeout},
		"in a refused body": {requestText("POST /mcp", "Content-Length: 2") + "x", strangerTimeout},
		"idle":              {requestText("GET /healthz"), idleTimeout},
		"in HTTP/2's start": {http2.ClientPreface, headersTimeout},
		"idle in HTTP/2":    {string(http2Request(nil)), idleTimeout},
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
	synctest.Test(t, func(t *testing.T) {
		slowApp := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for _, event := range []string{"first", "last"} {
				time.Sleep(24 * time.Hour)
				fmt.Fprintln(w, event)
				w.(http.Flusher).Flush()
			}
		})
		request := strings.ReplaceAll(requestText("GET /events", bearer), tokenMark, goodToken)

		assert.Contains(t, drain(sendInMemory(t, slowApp, []byte(request))), "last\n\r\n0\r\n\r\n")
	})
}
