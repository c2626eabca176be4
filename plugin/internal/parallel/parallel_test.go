package parallel

import (
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMapKeepsTheOrder(t *testing.T) {
	assert.Equal(t, []string{"1", "2", "3", "4", "5"}, Map([]int{1, 2, 3, 4, 5}, strconv.Itoa))
	assert.Empty(t, Map(nil, strconv.Itoa))
}

func TestStreamKeepsTheOrderAndStopsWithItsReader(t *testing.T) {
	items := make([]int, 1000)
	for i := range items {
		items[i] = i
	}
	var applied atomic.Int64
	text := func(item int) string {
		applied.Add(1)
		return strconv.Itoa(item)
	}

	var read []int
	for item, result := range Stream(items, text) {
		assert.Equal(t, strconv.Itoa(item), result)
		read = append(read, item)
		if len(read) == 300 {
			break
		}
	}
	assert.Equal(t, items[:300], read)
	assert.Less(t, int(applied.Load()), len(items))
}
