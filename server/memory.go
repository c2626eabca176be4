package main

import (
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
)

const (
	// gcPercent is GOGC. The live heap is a few MiB, so at Go's default of 100 a collection would run every few
	// dozen large Pods. A higher value would multiply the memory that stalled connections hold.
	gcPercent = 200

	// limitVariable holds the container's limit in bytes. The chart sets it through the downward API.
	limitVariable = "CONTAINER_MEMORY_LIMIT"
	// softLimitPercent leaves room for what Go does not count, such as the program's code and the sockets' buffers.
	softLimitPercent = 80
	// unlimited is below the number that cgroup v1 writes for no limit, and above the memory of any machine.
	unlimited = 1 << 60
)

// cgroupFiles hold the container's limit under cgroup v2 and v1. They serve where limitVariable is not set.
var cgroupFiles = []string{"sys/fs/cgroup/memory.max", "sys/fs/cgroup/memory/memory.limit_in_bytes"}

// setGCPercent does nothing if the user has set GOGC.
func setGCPercent() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

// setSoftMemoryLimit makes the garbage collector work harder before the kernel would kill the server.
// It does nothing if the user has set GOMEMLIMIT, or if the container has no limit.
func setSoftMemoryLimit() error {
	limit, err := softLimit(os.Getenv, os.DirFS("/"))
	if err != nil || limit == 0 {
		return err
	}
	debug.SetMemoryLimit(limit)
	slog.Info("set the soft memory limit", "bytes", limit)
	return nil
}

// softLimit returns 0 when Go's own setting should stay.
func softLimit(getenv func(string) string, root fs.FS) (int64, error) {
	if getenv("GOMEMLIMIT") != "" {
		return 0, nil
	}
	limit, err := containerLimit(getenv, root)
	if err != nil || limit >= unlimited {
		return 0, err
	}
	return limit / 100 * softLimitPercent, nil
}

func containerLimit(getenv func(string) string, root fs.FS) (int64, error) {
	value := getenv(limitVariable)
	if value == "" {
		return cgroupLimit(root), nil
	}
	limit, err := strconv.ParseInt(value, 10, 64)
	if err != nil || limit < 0 {
		return 0, fmt.Errorf("%s is %q; set it to a number of bytes, or remove it", limitVariable, value)
	}
	return limit, nil
}

func cgroupLimit(root fs.FS) int64 {
	for _, path := range cgroupFiles {
		content, err := fs.ReadFile(root, path)
		if err != nil {
			continue
		}
		// Without a limit, cgroup v2 has the word "max".
		limit, err := strconv.ParseInt(strings.TrimSpace(string(content)), 10, 64)
		if err == nil {
			return limit
		}
	}
	return unlimited
}
