package testenv

import (
	"context"
	"fmt"
	"time"
)

const (
	// awaitTimeout is generous, since it only matters when something is already wrong.
	awaitTimeout = 3 * time.Minute

	minPollInterval = 10 * time.Millisecond
	maxPollInterval = 200 * time.Millisecond
)

// Await polls until the condition returns nil. If time runs out, it reports the condition's last error.
func Await(ctx context.Context, what string, condition func() error) error {
	ctx, cancel := context.WithTimeout(ctx, awaitTimeout)
	defer cancel()

	interval := minPollInterval
	for {
		err := condition()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, err)
		case <-time.After(interval):
		}
		interval = min(2*interval, maxPollInterval)
	}
}
