package main

import (
	"math"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestConfigureGarbageCollector(t *testing.T) {
	// These stand for what Go has taken from the environment.
	const goPercent, goLimit = 50, math.MaxInt64
	tests := []struct {
		name        string
		env         map[string]string
		wantPercent int
		wantLimit   int64
	}{
		{name: "no variable", wantPercent: 225, wantLimit: 107_374_160},
		{name: "a limit", env: map[string]string{limitVariable: "1000000000"}, wantPercent: 225, wantLimit: 400_000_000},
		{name: "not bytes", env: map[string]string{limitVariable: "256Mi"}, wantPercent: 225, wantLimit: goLimit},
		{name: "zero", env: map[string]string{limitVariable: "0"}, wantPercent: 225, wantLimit: goLimit},
		{name: "GOMEMLIMIT wins", env: map[string]string{"GOMEMLIMIT": "off"}, wantPercent: 225, wantLimit: goLimit},
		{name: "GOGC wins", env: map[string]string{"GOGC": "50"}, wantPercent: goPercent, wantLimit: 107_374_160},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			for _, name := range []string{limitVariable, "GOGC", "GOMEMLIMIT"} {
				t.Setenv(name, test.env[name])
			}
			originalPercent := debug.SetGCPercent(goPercent)
			originalLimit := debug.SetMemoryLimit(goLimit)

			configureGarbageCollector()

			assert.Equal(t, test.wantPercent, debug.SetGCPercent(originalPercent))
			assert.Equal(t, test.wantLimit, debug.SetMemoryLimit(originalLimit))
		})
	}
}

func TestAnUnreadableContainerLimitNamesTheFix(t *testing.T) {
	_, err := softMemoryLimit("256Mi")

	assert.EqualError(t, err, `CONTAINER_MEMORY_LIMIT is "256Mi"; set it to a number of bytes, or remove it`)
}
