package cmd

import (
	"os"
	"runtime/debug"
)

const (
	// previewGCPercent is GOGC for a preview. That holds all of its input and makes garbage fast,
	// so Go's default would let it grow to three times the memory that it needs.
	previewGCPercent = 40
	// previewSoftLimit is GOMEMLIMIT. It keeps the process under 1 GiB when the collector falls behind on a busy machine.
	// An input that needs more still gets it, at the cost of more CPU.
	previewSoftLimit = 850 << 20
)

// collectGarbageSooner sets GOGC and GOMEMLIMIT, each unless the user has set it.
func collectGarbageSooner() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(previewGCPercent)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(previewSoftLimit)
	}
}
