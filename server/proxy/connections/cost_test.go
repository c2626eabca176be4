package connections

import (
	"bytes"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/test/bufconn"
)

const streams = 20

// stalledStreams are requests whose answers cannot be sent, since their window is 0. It ignores errors, since it writes to memory.
func stalledStreams(extra ...hpack.HeaderField) []byte {
	data := bytes.NewBufferString(http2.ClientPreface)
	frames := http2.NewFramer(data, nil)
	_ = frames.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize})
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	start := []hpack.HeaderField{{Name: ":method", Value: "GET"}, {Name: ":scheme", Value: "http"}, {Name: ":path", Value: "/"}}
	for i := range streams {
		block.Reset()
		for _, field := range slices.Concat(start, extra) {
			_ = encoder.WriteField(field)
		}
		_ = frames.WriteHeaders(http2.HeadersFrameParam{StreamID: uint32(2*i + 1), BlockFragment: block.Bytes(), EndHeaders: true})
	}
	return data.Bytes()
}

// stalledUpload fills a connection's buffer behind such requests.
func stalledUpload() []byte {
	data := bytes.NewBuffer(stalledStreams())
	frames := http2.NewFramer(data, nil)
	for range 60 {
		_ = frames.WriteData(1, false, make([]byte, 16<<10))
	}
	return data.Bytes()
}

func TestFramesAreCountedHoweverTheyAreSplit(t *testing.T) {
	data := stalledStreams(hpack.HeaderField{Name: "padding", Value: strings.Repeat("\x01", 300), Sensitive: true})
	for _, size := range []int{1, 2, 9, 10, 100, len(data)} {
		var b backlog
		for part := range slices.Chunk(data, size) {
			b.noteRead(part)
		}
		assert.Equal(t, streams*http2HeadersCost, b.pending, size)
	}
}

func heldMemory() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// TestEstimatesCoverRealMemory fails if a new net/http holds more for a stranger than the pool counts.
func TestEstimatesCoverRealMemory(t *testing.T) {
	cookies := slices.Repeat([]hpack.HeaderField{{Name: "cookie", Value: strings.Repeat("a", 3000)}}, 10)
	trailer := hpack.HeaderField{Name: "trailer", Value: numbered("%x,", 4000)}
	invalid := hpack.HeaderField{Name: "connection", Value: "close"}
	const refused = "POST / HTTP/1.1\r\nHost: agent\r\nContent-Length: 1\r\n"
	for name, data := range map[string][]byte{
		"HTTP/2 with cookies":             stalledStreams(cookies...),
		"HTTP/2 with trailers":            stalledStreams(trailer),
		"HTTP/2 that net/http refuses":    stalledStreams(trailer, invalid),
		"HTTP/2 with bodies":              stalledUpload(),
		"HTTP/1 that starts as HTTP/2":    []byte("PRINT / HTTP/1.1\r\n" + numbered("%x:\n", 5000)),
		"HTTP/1 in its headers":           []byte(refused + numbered("%x:\n", 5000)),
		"HTTP/1 without its body":         []byte(refused + numbered("%x:\n", 5000) + "\r\n"),
		"HTTP/1 behind a refused request": []byte(refused + "\r\nx" + refused + numbered("%x:\n", 750)),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool, listener := NewPool(1<<30), bufconn.Listen(readBufferSize)
				server := &http.Server{Handler: http.HandlerFunc(refuse), Protocols: new(http.Protocols)}
				server.Protocols.SetHTTP1(true)
				server.Protocols.SetUnencryptedHTTP2(true)
				go func() { _ = pool.Serve(server, listener) }()
				defer server.Close()
				before := heldMemory()

				for range 10 {
					conn, err := listener.Dial()
					require.NoError(t, err)
					defer conn.Close()
					_, err = conn.Write(data)
					require.NoError(t, err)
				}
				synctest.Wait()

				assert.GreaterOrEqual(t, pool.used, heldMemory()-before)
			})
		})
	}
}

func refuse(w http.ResponseWriter, r *http.Request) {
	defer Begin(r).End()
	fmt.Fprint(w, "refused")
}
