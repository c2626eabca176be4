package admission

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"k8s.io/client-go/util/cert"
)

// ClientAuth says which clients may call the webhook. The zero value allows all.
type ClientAuth struct {
	roots       *x509.CertPool
	commonNames []string
}

// NewClientAuth allows the certificates of the CAs in a file, or only those with one
// of the common names, if any are given. Without a file, it allows all clients.
func NewClientAuth(caFile string, commonNames []string) (ClientAuth, error) {
	if caFile == "" {
		return ClientAuth{}, nil
	}
	roots, err := cert.NewPool(caFile)
	if err != nil {
		return ClientAuth{}, fmt.Errorf("--client-ca-path must hold PEM certificates: %w", err)
	}
	return ClientAuth{roots: roots, commonNames: commonNames}, nil
}

// tlsPolicy lets a client without a certificate finish the handshake, so that it gets a 401 with a message.
func (c ClientAuth) tlsPolicy() tls.ClientAuthType {
	if c.roots == nil {
		return tls.NoClientCert
	}
	return tls.VerifyClientCertIfGiven
}

// allows decides on a connection whose certificate, if it has one, the handshake has verified.
func (c ClientAuth) allows(connection *tls.ConnectionState) bool {
	if c.roots == nil {
		return true
	}
	if len(connection.VerifiedChains) == 0 {
		return false
	}
	if len(c.commonNames) == 0 {
		return true
	}
	leaf := connection.VerifiedChains[0][0]
	return slices.Contains(c.commonNames, leaf.Subject.CommonName)
}
