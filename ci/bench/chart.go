package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

type bar struct {
	group, name string
	cpu         time.Duration
}

func drawBars(bars []bar) []byte {
	const left, width, row = 190, 400, 22
	longest := slices.MaxFunc(bars, func(a, b bar) int { return cmp.Compare(a.cpu, b.cpu) }).cpu
	var shapes []byte
	y := 14
	for i, b := range bars {
		if y += row; i == 0 || bars[i-1].group != b.group {
			y += row / 2
			shapes = fmt.Appendf(shapes, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y, b.group)
		}
		colour, length := "#8c959f", max(1, int(width*b.cpu/longest))
		if strings.HasPrefix(b.name, "ours") {
			colour = "#0969da"
		}
		shapes = fmt.Appendf(shapes, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%d" height="15" fill="%s"/><text x="%d" y="%[2]d">%[9]d µs</text>`+"\n",
			left-8, y, b.name, left, y-12, length, colour, left+length+6, b.cpu.Microseconds())
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="670" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="20" font-weight="bold">Server CPU per admission, by size of Pod</text>
%s</svg>
`, y+16, shapes)
}
