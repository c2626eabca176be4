package main

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBypassPathsAreJustUnderTheSize(t *testing.T) {
	assert.Equal(t, "/pod-7/path-0,/pod-7/path-1", bypassPaths(7, 30))
	for _, size := range []int{annotationLimit, hugeAnnotationSize} {
		length := len(bypassPaths(999, size))
		assert.Less(t, length, size)
		assert.Greater(t, length, size-32)
	}
}

func TestStallSendsAllButTheLastByte(t *testing.T) {
	const connectionCount = 2
	missingBytes := make(chan int64, connectionCount)
	server := serve(t, "reader", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		received, _ := io.Copy(io.Discard, r.Body)
		missingBytes <- r.ContentLength - received
	}))

	connections := server.stall(t.Context(), connectionCount)
	require.Len(t, connections, connectionCount)
	for _, connection := range connections {
		require.NoError(t, connection.Close())
		assert.EqualValues(t, 1, <-missingBytes)
	}
}
