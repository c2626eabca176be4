package forward

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
)

// Conn is a connection of which some bytes have been read ahead. ReverseProxy copies it with io.Copy,
// which would hold 32 KiB in each direction if it did not find ReadFrom and WriteTo.
type Conn struct {
	net.Conn
	// Early is read first.
	Early []byte
}

// Hijack takes a connection from the server. Read only from the Conn, and not from the buffer.
func Hijack(w http.ResponseWriter) (*Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // It reads nothing new.
	return &Conn{Conn: conn, Early: bytes.Clone(early)}, buffered, nil
}

func (c *Conn) Read(buffer []byte) (int, error) {
	if len(c.Early) == 0 {
		return c.Conn.Read(buffer)
	}
	count := copy(buffer, c.Early)
	c.Early = c.Early[count:]
	return count, nil
}

// ReadFrom copies through Buffers.
func (c *Conn) ReadFrom(from io.Reader) (int64, error) {
	return Copy(c, from)
}

// WriteTo copies through Buffers.
func (c *Conn) WriteTo(to io.Writer) (int64, error) {
	return Copy(to, c)
}

// CloseWrite passes on the end of one direction.
func (c *Conn) CloseWrite() error {
	return CloseWrite(c.Conn)
}

// CloseWrite ends what is sent on a connection, and leaves it open for reading.
func CloseWrite(conn net.Conn) error {
	if halves, hasHalves := conn.(interface{ CloseWrite() error }); hasHalves {
		return halves.CloseWrite()
	}
	return errors.ErrUnsupported
}
