package forward

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
)

// Conn is a caller's connection after the handshake of a WebSocket or a tunnel. ReverseProxy copies it with io.Copy,
// which would hold 32 KiB in each direction if it did not find ReadFrom and WriteTo.
type Conn struct {
	net.Conn
	// incoming starts with what the caller sent right behind its handshake.
	incoming io.Reader
}

// Hijack takes the connection from the server. Read only from the Conn, and not from the buffer.
func Hijack(w http.ResponseWriter) (*Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // It reads nothing new.
	return &Conn{Conn: conn, incoming: io.MultiReader(bytes.NewReader(early), conn)}, buffered, nil
}

func (c *Conn) Read(buffer []byte) (int, error) {
	return c.incoming.Read(buffer)
}

// ReadFrom copies to the caller.
func (c *Conn) ReadFrom(from io.Reader) (int64, error) {
	return Copy(c.Conn, from)
}

// WriteTo copies from the caller.
func (c *Conn) WriteTo(to io.Writer) (int64, error) {
	return Copy(to, c.incoming)
}

// CloseWrite tells the caller that the other side has stopped sending.
func (c *Conn) CloseWrite() error {
	if conn, canHalfClose := c.Conn.(interface{ CloseWrite() error }); canHalfClose {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
