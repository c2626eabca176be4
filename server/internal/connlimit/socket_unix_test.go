//go:build unix

package connlimit

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAClientWhoseDataIsUnreadIsNotToBlame(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	accepted, err := listener.Accept()
	require.NoError(t, err)
	defer accepted.Close()
	conn := &Conn{Conn: accepted}
	conn.reading.Store(true)
	assert.False(t, conn.waitsForServer())

	_, err = client.Write([]byte("x"))
	require.NoError(t, err)
	require.Eventually(t, conn.waitsForServer, time.Minute, time.Millisecond)

	_, err = accepted.Read(make([]byte, 1))
	require.NoError(t, err, "the check leaves the data to be read")
	assert.False(t, conn.waitsForServer())
}
