package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// newTokenCount is twice what the proxy caches, so that each has left the cache before its next turn.
const newTokenCount = 4096

// proxyRow is one proxy under one kind of load.
type proxyRow struct {
	target
	requests [][]byte
	// sent goes on from round to round, so that no round starts with cached tokens.
	sent atomic.Int64
}

// measureRequests compares the proxies in turns.
func (b *proxyBench) measureRequests() {
	sameToken := [][]byte{toolCall(b.token)}
	newTokens := make([][]byte, newTokenCount)
	inParallel(newTokenCount, func(i int) error {
		newTokens[i] = toolCall(b.issuer.Token(proxyAudience, allowedCaller))
		return nil
	})
	ours, _ := b.startOurs("`kagenti-proxy`")
	oursUncached, _ := b.startOurs("`kagenti-proxy`, when every token is new")
	rows := []*proxyRow{
		{target: b.startBare(), requests: sameToken},
		{target: b.startHAProxy(), requests: sameToken},
		{target: ours, requests: sameToken},
		{target: oursUncached, requests: newTokens},
	}
	var loads []func() measurement
	for _, row := range rows {
		defer row.Kill()
		loads = append(loads, row.load)
	}
	for _, checking := range rows[1:] {
		if callOnce(checking.address, b.issuer.Token("another-agent", allowedCaller)) == nil {
			panic(checking.name + " lets in a token for another agent")
		}
	}
	if callOnce(ours.address, b.issuer.Token(proxyAudience, nil)) == nil {
		panic(ours.name + " lets in a caller that no rule allows")
	}
	results := medians(loads...)

	direct := &proxyRow{target: target{address: b.appAddress}, requests: sameToken}
	directLatency := direct.medianLatency()
	printTableHeader("One request through a proxy", "Proxy", "CPU", "Times the first", "Per second", "Added latency", "Peak memory")
	for i, result := range results {
		fmt.Printf("| %s | %d µs | %.2f | %.0f | %d µs | %d MiB |\n",
			rows[i].name, result.cpu.Microseconds(), float64(result.cpu)/float64(results[0].cpu), result.perSecond,
			(rows[i].medianLatency() - directLatency).Microseconds(), rows[i].peakMemoryMiB())
	}
}

func (r *proxyRow) load() measurement {
	return r.measureRound(*durationFlag, r.callUntil)
}

// medianLatency has one client, so that no request waits behind another.
func (r *proxyRow) medianLatency() time.Duration {
	return percentile(must(r.callUntil(time.Now().Add(*durationFlag))), 50)
}

// callUntil makes at least one call, all on one connection. An http.Client would take more CPU than the proxy does.
func (r *proxyRow) callUntil(deadline time.Time) ([]time.Duration, error) {
	conn, err := net.Dial("tcp", r.address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	answers := bufio.NewReader(conn)

	var latencies []time.Duration
	for len(latencies) == 0 || time.Now().Before(deadline) {
		request := r.requests[int(r.sent.Add(1))%len(r.requests)]
		start := time.Now()
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		if err := readToolResult(answers); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		latencies = append(latencies, time.Since(start))
	}
	return latencies, nil
}

func callOnce(address, token string) error {
	row := proxyRow{target: target{name: address, address: address}, requests: [][]byte{toolCall(token)}}
	_, err := row.callUntil(time.Time{})
	return err
}

// toolCall is a request as an MCP client sends it.
func toolCall(token string) []byte {
	const body = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_weather","arguments":{"city":"Oslo"}}}`
	const format = "POST /mcp HTTP/1.1\r\nHost: weather-agent\r\nUser-Agent: bench\r\nAuthorization: Bearer %s\r\n" +
		"Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
	return fmt.Appendf(nil, format, token, len(body), body)
}

func readToolResult(answers *bufio.Reader) error {
	response, err := http.ReadResponse(answers, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	size, err := io.Copy(io.Discard, response.Body)
	if response.StatusCode != http.StatusOK || size != int64(len(toolResult)) {
		return errors.Join(fmt.Errorf("the answer is %s, with %d bytes", response.Status, size), err)
	}
	return nil
}
