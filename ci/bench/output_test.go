package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTableHeader(t *testing.T) {
	assert.Equal(t, "| Pod | CPU |\n|---|---|\n", tableHeader("Pod", "CPU"))
}

func TestMilliseconds(t *testing.T) {
	assert.Equal(t, "1.3 ms", milliseconds(1260*time.Microsecond))
}

func TestDrawChart(t *testing.T) {
	chart := drawChart([]bar{
		{group: "2 KB", name: "floor", cpu: time.Microsecond},
		{group: "2 KB", name: "ours, second call", cpu: 250 * time.Microsecond},
		{group: "38 KB", name: "conventional", cpu: 1000 * time.Microsecond},
	})

	want := []string{
		`<svg xmlns="http://www.w3.org/2000/svg" width="670" height="118" font-family="sans-serif" font-size="13">`,
		`<rect width="100%" height="100%" fill="white"/>`,
		`<text x="12" y="20" font-weight="bold">Server CPU per admission, by size of Pod</text>`,
		`<text x="12" y="47" font-weight="bold">2 KB</text>`,
		// The shortest bar is still one pixel long.
		`<text x="182" y="47" text-anchor="end">floor</text>` +
			`<rect x="190" y="35" width="1" height="15" fill="#8c959f"/><text x="197" y="47">1 µs</text>`,
		`<text x="182" y="69" text-anchor="end">ours, second call</text>` +
			`<rect x="190" y="57" width="100" height="15" fill="#0969da"/><text x="296" y="69">250 µs</text>`,
		`<text x="12" y="102" font-weight="bold">38 KB</text>`,
		`<text x="182" y="102" text-anchor="end">conventional</text>` +
			`<rect x="190" y="90" width="400" height="15" fill="#8c959f"/><text x="596" y="102">1000 µs</text>`,
		`</svg>`,
		``,
	}
	assert.Equal(t, want, strings.Split(string(chart), "\n"))
}
