//go:build e2e

package e2e

import (
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tally counts the Pods of one drill.
type tally struct {
	injected, failed, uninjected int
	// othersFailed counts Pods that are not agents.
	othersFailed int
	firstError   error
}

// drill creates Pods before, during and after a fault, and prints a row of the drill table.
func (r *release) drill(title string, fault func()) tally {
	r.t.Helper()
	var mutex sync.Mutex
	var counts tally
	streak := 0
	stop, creators := make(chan struct{}), sync.WaitGroup{}
	halt := sync.OnceFunc(func() { close(stop); creators.Wait() })
	defer halt()
	for _, labels := range []map[string]string{agent, agent, nil} {
		creators.Go(func() {
			for pace := time.Tick(100 * time.Millisecond); ; {
				pod, err := r.create(labels)
				mutex.Lock()
				switch {
				case labels == nil && err != nil:
					counts.othersFailed++
				case labels == nil:
				case err != nil:
					if counts.failed, streak = counts.failed+1, 0; counts.firstError == nil {
						counts.firstError = err
					}
				case injected(pod):
					counts.injected, streak = counts.injected+1, streak+1
				default:
					counts.uninjected++
				}
				mutex.Unlock()
				select {
				case <-stop:
					return
				case <-pace:
				}
			}
		})
	}
	flowing := func() {
		mutex.Lock()
		streak = 0
		mutex.Unlock()
		r.eventually(func(t *assert.CollectT) {
			mutex.Lock()
			defer mutex.Unlock()
			assert.GreaterOrEqual(t, streak, 20, counts.firstError)
		})
	}
	flowing()
	fault()
	flowing()
	halt()
	fmt.Printf("| %s | %d | %d | %d |\n", title, counts.injected, counts.failed, counts.uninjected)
	require.Zero(r.t, counts.uninjected, title)
	return counts
}

// seamless is a drill in which no Pod may fail.
func (r *release) seamless(title string, fault func()) {
	r.t.Helper()
	counts := r.drill(title, fault)
	assert.Zero(r.t, counts.failed+counts.othersFailed, "%s: %v", title, counts.firstError)
}

// failsClosed is a drill in which agent Pods may be refused for a while, and others may not.
func (r *release) failsClosed(title string, fault func()) {
	r.t.Helper()
	assert.Zero(r.t, r.drill(title, fault).othersFailed, title)
}
