package watch

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
)

func asDeleted(event apiwatch.Event) apiwatch.Event {
	event.Type = apiwatch.Deleted
	return event
}

func TestMapConvertsEventsUntilTheSourceEnds(t *testing.T) {
	source := apiwatch.NewRaceFreeFake()
	mapped := Map(source, asDeleted)
	source.Add(&corev1.Secret{})
	source.Stop()

	var events []apiwatch.Event
	for event := range mapped.ResultChan() {
		events = append(events, event)
	}

	assert.Equal(t, []apiwatch.Event{{Type: apiwatch.Deleted, Object: &corev1.Secret{}}}, events)
}

// synctest fails a test that leaves a goroutine blocked.
func TestStoppingAMappedWatchEndsItsGoroutine(t *testing.T) {
	for _, pendingEvents := range []int{0, 1} {
		synctest.Test(t, func(t *testing.T) {
			source := apiwatch.NewRaceFreeFake()
			mapped := Map(source, asDeleted)
			for range pendingEvents {
				source.Add(&corev1.Secret{})
			}
			synctest.Wait()

			mapped.Stop()
			synctest.Wait()

			assert.True(t, source.IsStopped())
		})
	}
}
