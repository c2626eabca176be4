package main

import (
	"bytes"
	"fmt"
	"strings"
	"time"
)

// The chart's geometry, in pixels.
const (
	titleHeight  = 14
	rowHeight    = 22
	groupGap     = rowHeight / 2
	bottomMargin = 16
	barLeft      = 190
	maxBarLength = 400
)

const (
	webhookColor  = "#0969da"
	baselineColor = "#8c959f"
)

// chartFormat takes the chart's height and its rows.
const chartFormat = `<svg xmlns="http://www.w3.org/2000/svg" width="670" height="%d" ` +
	`font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="20" font-weight="bold">Server CPU per admission, by size of Pod</text>
%s</svg>
`

// bar is one row of the chart.
type bar struct {
	// group is the size of Pod. The bars of a group must be adjacent.
	group string
	name  string
	cpu   time.Duration
}

// drawChart returns a horizontal bar chart as SVG.
func drawChart(bars []bar) []byte {
	var maxCPU time.Duration
	for _, b := range bars {
		maxCPU = max(maxCPU, b.cpu)
	}

	var rows bytes.Buffer
	y := titleHeight
	for i, b := range bars {
		y += rowHeight
		startsGroup := i == 0 || bars[i-1].group != b.group
		if startsGroup {
			y += groupGap
			fmt.Fprintf(&rows, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y, b.group)
		}
		drawBar(&rows, b, y, maxCPU)
	}
	return fmt.Appendf(nil, chartFormat, y+bottomMargin, rows.String())
}

// drawBar writes a bar with its name on the left and its value on the right. The text stands on y.
func drawBar(svg *bytes.Buffer, b bar, y int, maxCPU time.Duration) {
	color := baselineColor
	if strings.HasPrefix(b.name, "ours") {
		color = webhookColor
	}
	length := max(1, int(maxBarLength*b.cpu/maxCPU))

	fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, barLeft-8, y, b.name)
	fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%d" height="15" fill="%s"/>`, barLeft, y-12, length, color)
	fmt.Fprintf(svg, `<text x="%d" y="%d">%d µs</text>`+"\n", barLeft+length+6, y, b.cpu.Microseconds())
}
