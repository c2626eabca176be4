package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// heldCount is how many streams or connections each load opens.
const heldCount = 5000

// holdFunc opens one stream or connection to a proxy.
type holdFunc func(address string) (release func() error, err error)

// measureMemory gives each load a fresh proxy.
func (b *proxyBench) measureMemory() {
	printTableHeader("The proxy's memory", "Load", "Opened", "Peak memory", "A valid request meanwhile")
	b.measureIdle()

	http2 := &http.Transport{Protocols: new(http.Protocols)}
	http2.Protocols.SetUnencryptedHTTP2(true)
	const requestLine = "GET /events HTTP/1.1\r\nHost: weather-agent\r\n"
	b.measureHolding("Event streams", b.eventStream(&http.Transport{}))
	b.measureHolding("Event streams over HTTP/2", b.eventStream(http2))
	b.measureHolding("WebSockets", b.webSocket)
	b.measureHolding("Connections that send nothing", stalled(""))
	b.measureHolding("Connections that stall in one header of 30 KiB", stalled(requestLine+"Cookie: "+strings.Repeat("a", 30<<10)))
	b.measureHolding("Connections that stall after 3,000 short headers", stalled(requestLine+shortHeaders(3000)))
}

// idleProbes is how many the kubelet sends in two minutes, after which Go collects garbage in any case.
const idleProbes = 72

func (b *proxyBench) measureIdle() {
	proxy, healthAddress := b.startOurs("idle")
	defer proxy.Kill()
	kubelet := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for range idleProbes {
		must(kubelet.Get("http://" + healthAddress + config.ReadyPath)).Body.Close() //nolint:bodyclose // It is closed here.
	}
	fmt.Printf("| Only the kubelet's probes | | %d MiB | |\n", proxy.peakMemoryMiB())
}

func (b *proxyBench) measureHolding(label string, hold holdFunc) {
	proxy, _ := b.startOurs(label)
	defer proxy.Kill()

	held := make([]func() error, heldCount)
	var opened atomic.Int64
	inParallel(heldCount, func(i int) error {
		// The row shows how many the proxy turned away.
		if release, err := hold(proxy.address); err == nil {
			held[i] = release
			opened.Add(1)
		}
		return nil
	})
	outcome := "Served"
	if err := callOnce(proxy.address, b.token); err != nil {
		outcome = "Failed: " + err.Error()
	}
	fmt.Printf("| %s | %d of %d | %d MiB | %s |\n", label, opened.Load(), heldCount, proxy.peakMemoryMiB(), outcome)

	for _, release := range held {
		if release != nil {
			_ = release() // The proxy may have closed it already.
		}
	}
}

func (b *proxyBench) authorization() http.Header {
	return http.Header{"Authorization": {"Bearer " + b.token}}
}

func (b *proxyBench) eventStream(transport *http.Transport) holdFunc {
	return func(address string) (func() error, error) {
		request := must(http.NewRequestWithContext(b.ctx, http.MethodGet, "http://"+address+"/events", http.NoBody))
		request.Header = b.authorization()
		response, err := transport.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		if response.StatusCode != http.StatusOK {
			response.Body.Close()
			return nil, fmt.Errorf("the answer is %s", response.Status)
		}
		return response.Body.Close, nil
	}
}

func (b *proxyBench) webSocket(address string) (func() error, error) {
	options := &websocket.DialOptions{HTTPHeader: b.authorization()}
	socket, _, err := websocket.Dial(b.ctx, "ws://"+address+"/socket", options) //nolint:bodyclose // The library closes it.
	if err != nil {
		return nil, err
	}
	return socket.CloseNow, nil
}

// stalled sends the start of a request, with no token.
func stalled(start string) holdFunc {
	return func(address string) (func() error, error) {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return nil, err
		}
		_, _ = io.WriteString(conn, start) // The proxy may evict it meanwhile.
		return conn.Close, nil
	}
}

func shortHeaders(count int) string {
	var headers strings.Builder
	for i := range count {
		fmt.Fprintf(&headers, "h%d:\r\n", i)
	}
	return headers.String()
}
