package admission

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

// Server is the webhook's HTTPS listener.
type Server struct {
	listener net.Listener
	server   http.Server
	draining atomic.Bool
}

// Listen binds the address at once, so that a busy port fails the start.
func Listen(address string, certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error), callers Callers, handler http.Handler) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener}
	s.server = http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if s.draining.Load() {
				// Closing after an answer is safe. Closing an idle connection races with the next request.
				w.Header().Set("Connection", "close")
			}
			if !callers.allow(r.TLS) {
				metrics.Admissions.WithLabelValues(string(badRequest), string(codeUnknownCaller)).Inc()
				http.Error(w, "present the API server's client certificate", http.StatusUnauthorized)
				return
			}
			handler.ServeHTTP(w, r)
		}),
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate, ClientAuth: callers.policy(), ClientCAs: callers.roots},
		// The API server speaks HTTP/1.1 to a Service, so HTTP/2 would add only attack surface.
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       35 * time.Second, // above the longest timeoutSeconds
		WriteTimeout:      35 * time.Second,
		IdleTimeout:       2 * time.Minute, // above the API server's 90 s, so that it closes first
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	s.server.Protocols.SetHTTP1(true)
	return s, nil
}

// Start serves until the context ends, then finishes the requests in flight.
func (s *Server) Start(ctx context.Context) error {
	stopped := make(chan error, 1)
	go func() { stopped <- s.server.ServeTLS(s.listener, "", "") }()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	return s.server.Shutdown(grace)
}

// Drain keeps serving, but sends callers to the other replicas.
func (s *Server) Drain() { s.draining.Store(true) }

// Ready is nil until Drain.
func (s *Server) Ready() error {
	if s.draining.Load() {
		return errors.New("shutting down")
	}
	return nil
}
