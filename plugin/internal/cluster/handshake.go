package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"
)

const handshakeTimeout = 5 * time.Second

// dialFunc opens a connection to one server.
type dialFunc func(context.Context) (net.Conn, error)

// errNoCertificate means that the connection was made, and the handshake then failed.
var errNoCertificate = errors.New("its port sent no certificate")

// handshake returns the certificate chain that a server presents. It sends the server no request.
func handshake(ctx context.Context, host string, dial dialFunc) ([]*x509.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()

	var chain []*x509.Certificate
	config := &tls.Config{
		ServerName: host,
		// The checks verify the chain themselves, so that they can say what is wrong with it.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			chain = state.PeerCertificates
			return nil
		},
	}
	err = tls.Client(conn, config).HandshakeContext(ctx)
	// A server that requires a client certificate fails the handshake, but only after it has sent its chain.
	if len(chain) > 0 {
		return chain, nil
	}
	return nil, fmt.Errorf("%w: %w", errNoCertificate, err)
}
