package admission

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"k8s.io/client-go/util/cert"
)

// Callers says who may call. The zero value allows anyone.
type Callers struct {
	roots *x509.CertPool
	names []string
}

// NewCallers allows the certificates of a CA, or only those with one of the common names.
func NewCallers(caFile string, names []string) (Callers, error) {
	if caFile == "" {
		return Callers{}, nil
	}
	roots, err := cert.NewPool(caFile)
	if err != nil {
		return Callers{}, fmt.Errorf("--client-ca-path must hold PEM certificates: %w", err)
	}
	return Callers{roots, names}, nil
}

// policy lets a caller with no certificate finish the handshake, so that it gets an error in words.
func (c Callers) policy() tls.ClientAuthType {
	if c.roots == nil {
		return tls.NoClientCert
	}
	return tls.VerifyClientCertIfGiven
}

func (c Callers) allow(state *tls.ConnectionState) bool {
	return c.roots == nil ||
		len(state.VerifiedChains) > 0 && (len(c.names) == 0 || slices.Contains(c.names, state.VerifiedChains[0][0].Subject.CommonName))
}
