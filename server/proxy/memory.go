package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strconv"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const (
	// defaultMemoryLimit is that of the chart.
	defaultMemoryLimit = 384 << 20
	// programMemory is what the proxy needs with no connection.
	programMemory = 16 << 20

	// These are parts of the rest of the limit. The kernel's sockets count against the container too.
	budgetPercent    = 80
	softLimitPercent = 85

	// gcPercent is GOGC. The live heap is about 1 MiB, so Go's default would collect every few hundred requests.
	gcPercent = 200
)

// memoryLimit is the container's, in bytes.
type memoryLimit int

func parseMemoryLimit(text string) (memoryLimit, error) {
	if text == "" {
		return defaultMemoryLimit, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < config.MinMemoryLimit {
		return 0, fmt.Errorf("the memory limit (%s) is %.40q bytes, and the proxy needs %d MiB; raise it in "+
			"defaults.resources.authbridgeProxy or the Pod's annotation", config.MemoryLimitVariable, text, config.MinMemoryLimit>>20)
	}
	return memoryLimit(limit), nil
}

// budget is what the connections for the app may hold.
func (l memoryLimit) budget() int {
	return (int(l) - programMemory) / 100 * budgetPercent
}

// configureGarbageCollector sets GOGC and GOMEMLIMIT, each unless the user has set it.
func configureGarbageCollector(limit memoryLimit) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(programMemory/2 + (int64(limit)-programMemory)/100*softLimitPercent)
	}
}
