package main

import (
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strconv"
)

const (
	// gcPercent is GOGC. The live heap is a few MiB, so Go's default would collect every few dozen large Pods.
	gcPercent = 225
	// softLimitPercent is GOMEMLIMIT as a part of the container's limit. It keeps the collector from letting a heap
	// that stalled connections have filled grow to several times its size. The server may exceed it if it must.
	softLimitPercent = 40

	// limitVariable holds the container's limit in bytes. The chart sets it through the downward API.
	limitVariable = "CONTAINER_MEMORY_LIMIT"
	// defaultContainerLimit is that of the chart. It is assumed where limitVariable is not set.
	defaultContainerLimit = 256 << 20
)

// configureGarbageCollector sets GOGC and GOMEMLIMIT, each unless the user has set it.
func configureGarbageCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	limit, err := softMemoryLimit(os.Getenv(limitVariable))
	if err != nil {
		slog.Warn("running without a soft memory limit", "error", err)
		return
	}
	debug.SetMemoryLimit(limit)
	slog.Info("set the soft memory limit", "bytes", limit)
}

// softMemoryLimit takes the value of limitVariable.
func softMemoryLimit(containerLimit string) (int64, error) {
	if containerLimit == "" {
		return defaultContainerLimit / 100 * softLimitPercent, nil
	}
	limit, err := strconv.ParseInt(containerLimit, 10, 64)
	if err != nil || limit <= 0 {
		return 0, fmt.Errorf("%s is %q; set it to a number of bytes, or remove it", limitVariable, containerLimit)
	}
	return limit / 100 * softLimitPercent, nil
}
