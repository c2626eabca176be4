package inbound

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// The end-to-end tests have the kernel translate connections. These start from its answer.
func TestConnectionLeadsToThePortThatWasDialled(t *testing.T) {
	const refused = 0
	several, one := []int32{8080, 9090}, []int32{8080}
	for _, test := range []struct {
		ports           []int32
		local, original string
		port            int32
		isLoopback      bool
	}{
		{several, "10.0.0.1:15124", "10.0.0.1:9090", 9090, false},
		{several, "[fd00::1]:15124", "[fd00::1]:9090", 9090, false},
		{several, "10.0.0.1:15124", "10.0.0.1:15124", 8080, false},
		{several, "10.0.0.1:15124", "10.0.0.1:22", refused, false},
		{one, "10.0.0.1:15124", "10.0.0.1:22", 8080, false},
		{several, "[::ffff:127.0.0.1]:15124", "127.0.0.1:9090", 9090, true},
		{several, "[::1]:15124", "[::1]:9090", 9090, true},
		{several, "127.0.0.1:15124", "10.0.0.1:9090", 9090, false},
	} {
		to := destination{listener: &Listener{App: newApp(test.ports, nil)}, port: test.ports[0]}

		if !to.find(netip.MustParseAddrPort(test.local), netip.MustParseAddrPort(test.original)) {
			to.port = refused
		}

		assert.Equal(t, test.port, to.port, "%+v", test)
		assert.Equal(t, test.isLoopback, to.isLoopback, "%+v", test)
	}
}

func TestScrapeIsOpenOnLoopback(t *testing.T) {
	app := new(recorder)
	handler := newHandler(startApp(t, app.ServeHTTP))
	port := handler.App.ports[0]
	handler.scrapes = []config.Scrape{{Port: port, Path: "/metrics"}, {Port: port, Path: "/stats?as=text"}, {Port: port + 1, Path: "/other"}}
	p := startProxy(t, handler)

	for line, want := range map[string]int{
		"GET /stats?as=text": 200, "GET /stats": 401, "GET /metrics?a": 401, "GET /metrics/": 401, "GET /other": 401, "POST /metrics": 401,
	} {
		assert.Equal(t, want, p.send(requestText(line)).status, line)
	}

	app.take()
	assert.Equal(t, 200, p.send(requestText("GET /metrics", "X-Prometheus-Scrape-Timeout-Seconds: 5", "X-Original-Url: /mcp")).status)
	header := app.take()[0].Header
	assert.Equal(t, "5", header.Get("X-Prometheus-Scrape-Timeout-Seconds"))
	assert.NotContains(t, header, "X-Original-Url")
}

func TestDrainAsksCallersToClose(t *testing.T) {
	for name, test := range map[string]struct {
		protoMajor int
		keepFor    time.Duration
		want       string
	}{
		"HTTP/1":                   {1, minHTTP2Age, "close"},
		"an old HTTP/2 connection": {2, -time.Nanosecond, "close"},
		"a new HTTP/2 connection":  {2, minHTTP2Age, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			to := &destination{listener: new(Listener), keepUntil: time.Now().Add(test.keepFor)}
			e := exchange{to: to}
			e.ResponseWriter = httptest.NewRecorder()
			e.Request = &http.Request{ProtoMajor: test.protoMajor}
			e.closeIfDraining()
			assert.Empty(t, e.Header(), name)

			to.listener.Drain()
			e.closeIfDraining()

			assert.Equal(t, test.want, e.Header().Get("Connection"), name)
		})
	}
}
