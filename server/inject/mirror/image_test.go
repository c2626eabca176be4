package mirror

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCacheIsBoundedInBytes(t *testing.T) {
	mirror := New(&Config{Registry: "m.example"})

	// The parser's error for a name in upper case would repeat all of it.
	image := mirror.Locate(strings.Repeat("A", 1<<20))
	require.ErrorIs(t, image.err, errImageTooLong)
	assert.Zero(t, mirror.images.Len())

	for i := range cachedImages + 1 {
		mirror.Locate(strconv.Itoa(i))
	}
	assert.Equal(t, cachedImages, mirror.images.Len())
}

func TestTheLongestRealImageIsMirrored(t *testing.T) {
	host := strings.Repeat("h", 245) + ".example:65535"
	rest := "/" + strings.Repeat("p", 240) + ":" + strings.Repeat("t", 128) + "@sha256:" + strings.Repeat("a", 64)
	mirror := New(&Config{Rules: []Rule{{From: host, To: "m.example"}}})
	assert.Equal(t, "m.example"+rest, mirror.Locate(host+rest).Target)
}
