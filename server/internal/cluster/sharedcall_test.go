package cluster

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPanicIsAnError(t *testing.T) {
	var group sharedCalls[int]

	_, err := group.Do(t.Context(), "key", func() (int, error) { panic("broken") })
	require.ErrorIs(t, err, errPanicked)

	result, err := group.Do(t.Context(), "key", func() (int, error) { return 1, nil })
	require.NoError(t, err)
	assert.Equal(t, 1, result)
}

func TestCallsAreSharedAndLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group sharedCalls[int]
		answers := make(chan int)
		defer close(answers)
		waitForAnswer := func() (int, error) { return <-answers, nil }
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		for i := range maxCalls {
			_, err := group.Do(ended, strconv.Itoa(i), waitForAnswer)
			require.ErrorIs(t, err, errNoAnswer)
		}

		_, err := group.Do(ended, "0", waitForAnswer)
		require.ErrorIs(t, err, errNoAnswer, "joining a call needs no room")
		_, err = group.Do(ended, "another", waitForAnswer)
		assert.ErrorIs(t, err, errTooManyCalls)
	})
}
