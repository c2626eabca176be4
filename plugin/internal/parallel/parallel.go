// Package parallel spreads work that needs only the CPU over the cores.
package parallel

import (
	"iter"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Map applies a function to each item on all cores, and returns the results in the items' order.
func Map[Item, Result any](items []Item, apply func(Item) Result) []Result {
	results := make([]Result, len(items))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(items)) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				results[i] = apply(items[i])
			}
		})
	}
	workers.Wait()
	return results
}

// Stream is Map for results that are too large to hold all at once. It yields each with its item.
func Stream[Item, Result any](items []Item, apply func(Item) Result) iter.Seq2[Item, Result] {
	const batchSize = 256
	return func(yield func(Item, Result) bool) {
		for batch := range slices.Chunk(items, batchSize) {
			for i, result := range Map(batch, apply) {
				if !yield(batch[i], result) {
					return
				}
			}
		}
	}
}
