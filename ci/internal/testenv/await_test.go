package testenv

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAwaitPollsUntilTheConditionHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		err := Await(t.Context(), "the third attempt", func() error {
			attempts++
			if attempts < 3 {
				return errors.New("not yet")
			}
			return nil
		})
		require.NoError(t, err)
		assert.Equal(t, 3, attempts)
	})
}

func TestAwaitTimesOutWithTheLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		err := Await(t.Context(), "a Pod", func() error {
			attempts++
			return fmt.Errorf("attempt %d failed", attempts)
		})
		require.EqualError(t, err, fmt.Sprintf("waiting for a Pod: attempt %d failed", attempts))
		assert.Greater(t, attempts, 1)
	})
}

func TestAwaitTriesOnceWhenTheContextHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		notReady := errors.New("not ready")
		attempts := 0
		err := Await(ctx, "a Pod", func() error {
			attempts++
			return notReady
		})
		require.ErrorIs(t, err, notReady)
		assert.Equal(t, 1, attempts)
	})
}
