package cmd

import (
	"os"
	"runtime/debug"
)

// previewGCPercent is GOGC for a preview. That holds all of its input and makes garbage fast,
// so Go's default would let it grow to three times the memory that it needs.
const previewGCPercent = 40

// collectGarbageSooner leaves a GOGC that the user has set.
func collectGarbageSooner() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(previewGCPercent)
	}
}
