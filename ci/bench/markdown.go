package main

import (
	"fmt"
	"strings"
	"time"
)

// tableHeader returns the first two lines of a Markdown table.
func tableHeader(columns ...string) string {
	titles := "| " + strings.Join(columns, " | ") + " |\n"
	separator := "|" + strings.Repeat("---|", len(columns)) + "\n"
	return titles + separator
}

func milliseconds(duration time.Duration) string {
	return fmt.Sprintf("%.1f ms", duration.Seconds()*1000)
}
