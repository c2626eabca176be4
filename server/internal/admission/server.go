package admission

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/internal/connlimit"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

// connectionLimit is above a burst of 1,000 Pods, for which the API server opens a connection each.
// Its grace period is short, because every new connection waits for it when there are too many.
var connectionLimit = connlimit.Limit{Name: "connections", Capacity: 1_100, GracePeriod: time.Second}

const (
	// maxHeaderBytes comes to 4 KiB, which net/http adds to it. Tiny fields take some twenty times their size.
	maxHeaderBytes    = 1
	readHeaderTimeout = 10 * time.Second
	// readWriteTimeout is above the longest timeoutSeconds.
	readWriteTimeout = maxWebhookTimeout + 5*time.Second
	// idleTimeout is above the API server's 90 s, so that the API server closes first.
	idleTimeout = 2 * time.Minute
	// shutdownTimeout is how long the requests in flight get to finish.
	shutdownTimeout = 15 * time.Second
)

// ServerOptions configure a Server.
type ServerOptions struct {
	// Address is HOST:PORT, as for net.Listen.
	Address        string
	GetCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	ClientAuth     ClientAuth
	// Handler gets the requests of the clients that ClientAuth allows.
	Handler http.Handler
	// ErrorObserver gets each line that net/http logs, at any log level. Failed handshakes are among them.
	ErrorObserver io.Writer
}

// Server is the webhook's HTTPS listener. Unlike controller-runtime's, it bounds its connections,
// and lets an admission that waits for the API server finish during a shutdown.
type Server struct {
	listener   net.Listener
	httpServer *http.Server
	clientAuth ClientAuth
	handler    http.Handler
	draining   atomic.Bool
}

// Listen binds the address at once, so that a busy port fails the start.
func Listen(options ServerOptions) (*Server, error) {
	tcpListener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return nil, err
	}

	// The API server speaks HTTP/1.1 to a Service, so HTTP/2 would add only attack surface.
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)

	s := &Server{clientAuth: options.ClientAuth, handler: options.Handler}
	s.httpServer = &http.Server{
		Handler: http.HandlerFunc(s.serveHTTP),
		TLSConfig: &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: options.GetCertificate,
			ClientAuth:     options.ClientAuth.tlsPolicy(),
			ClientCAs:      options.ClientAuth.roots,
		},
		Protocols:         protocols,
		ReadHeaderTimeout: readHeaderTimeout,
		ReadTimeout:       readWriteTimeout,
		WriteTimeout:      readWriteTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          log.New(io.MultiWriter(options.ErrorObserver, httpErrorLog{}), "", 0),
	}
	s.listener = connlimit.NewListener(tcpListener, s.httpServer, connlimit.NewBudget(connectionLimit))
	return s, nil
}

// serveHTTP applies draining and the client check, ahead of the handler.
func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	if s.draining.Load() {
		// Closing after a response is safe. Closing an idle connection races with the next request.
		w.Header().Set("Connection", "close")
	}
	if !s.clientAuth.allows(r.TLS) {
		metrics.Admissions.WithLabelValues(string(outcomeBadRequest), string(codes.UnknownCaller)).Inc()
		http.Error(w, "present the API server's client certificate", http.StatusUnauthorized)
		return
	}

	s.handler.ServeHTTP(w, r)
	if connlimit.FromContext(r.Context()).IsClosed() {
		// The connection was evicted. Without this, net/http would keep its buffers for another half second.
		panic(http.ErrAbortHandler)
	}
}

// Start serves until the context ends, then finishes the requests in flight.
func (s *Server) Start(ctx context.Context) error {
	serveErr := make(chan error, 1)
	go func() {
		// The file names are empty because TLSConfig supplies the certificate.
		serveErr <- s.httpServer.ServeTLS(s.listener, "", "")
	}()
	select {
	case err := <-serveErr:
		return err
	case <-ctx.Done():
	}

	shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	return s.httpServer.Shutdown(shutdownCtx)
}

// Drain keeps serving, but fails readiness and closes each connection after its
// next response, so that clients move to the other replicas.
func (s *Server) Drain() {
	s.draining.Store(true)
}

// Ready is nil until Drain.
func (s *Server) Ready() error {
	if s.draining.Load() {
		return errors.New("shutting down")
	}
	return nil
}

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
