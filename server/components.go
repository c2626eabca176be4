package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	"github.com/kagenti/kagenti-webhook/server/certs/serving"
	"github.com/kagenti/kagenti-webhook/server/internal/admission"
	"github.com/kagenti/kagenti-webhook/server/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
	"github.com/kagenti/kagenti-webhook/server/internal/reload"
)

// components are the long-running parts of the server.
type components struct {
	connection      *cluster.Monitor
	reloader        *reload.Reloader
	certificates    serving.Source
	rejectionCheck  *serving.RejectionCheck
	agentRuntimes   *cluster.AgentRuntimes
	serviceAccounts *cluster.ServiceAccounts
	server          *admission.Server
}

// newComponents connects the components and binds the webhook's address. It starts nothing.
func newComponents(opts *options, reloader *reload.Reloader, clients cluster.Clients) (*components, error) {
	connection := cluster.NewMonitor(clients.REST)
	reloader.WatchConfigMaps(clients.ConfigMaps, connection, opts.configMap, opts.gatesConfigMap)

	certificates, err := newCertificateSource(opts, clients, connection)
	if err != nil {
		return nil, err
	}
	rejectionCheck := serving.NewRejectionCheck(serving.RejectionCheckOptions{
		APIServerReachable: connection.Reachable,
		GetCertificate:     certificates.GetCertificate,
		Configurations:     clients.Configurations(),
		ConfigurationName:  opts.webhookConfiguration,
	})
	clientAuth, err := admission.NewClientAuth(opts.clientCAPath, opts.clientNames)
	if err != nil {
		return nil, err
	}

	agentRuntimes := cluster.NewAgentRuntimes(clients, cluster.AgentRuntimeOptions{
		Rossoctl:   opts.rossoctl,
		Connection: connection,
	})
	serviceAccounts := cluster.NewServiceAccounts(clients.ServiceAccounts)
	handler := admission.NewHandler(admission.HandlerOptions{
		Injector:        reloader.Injector,
		Owners:          cluster.NewOwners(clients.Metadata, clock.RealClock{}),
		AgentRuntimes:   agentRuntimes,
		ServiceAccounts: serviceAccounts,
		Log:             slog.Default(),
	})
	server, err := admission.Listen(admission.ServerOptions{
		Address:        opts.webhookAddress,
		GetCertificate: certificates.GetCertificate,
		ClientAuth:     clientAuth,
		Handler:        handler,
		ErrorObserver:  rejectionCheck,
	})
	if err != nil {
		return nil, fmt.Errorf("cannot serve on --webhook-bind-address: %w", err)
	}

	return &components{
		connection:      connection,
		reloader:        reloader,
		certificates:    certificates,
		rejectionCheck:  rejectionCheck,
		agentRuntimes:   agentRuntimes,
		serviceAccounts: serviceAccounts,
		server:          server,
	}, nil
}

func newCertificateSource(opts *options, clients cluster.Clients, connection *cluster.Monitor) (serving.Source, error) {
	if opts.certDir != "" {
		return serving.NewFileSource(opts.certDir)
	}
	secrets := clients.Secrets(opts.caSecret.Namespace)
	return serving.NewBuiltInSource(secrets, clients.Configurations(), serving.BuiltInOptions{
		Secret:                opts.caSecret,
		ConfigurationName:     opts.webhookConfiguration,
		ConfigurationOptional: opts.configurationOptional,
		Schedule:              opts.schedule,
		Connection:            connection,
	}), nil
}

// run serves the probes and the metrics, and runs the components until the context ends or one fails.
func (c *components) run(ctx context.Context, opts *options) error {
	metrics.ReportReadiness(c.ready)
	var metricsTLS *tls.Config
	if opts.metricsSecure {
		metricsTLS = &tls.Config{GetCertificate: serving.GetCertificateOrPlaceholder(c.certificates)}
	}
	// Both are served until the process ends, so that they also cover the shutdown.
	if err := serveInBackground(opts.metricsAddress, metrics.Handler(), metricsTLS); err != nil {
		return fmt.Errorf("cannot serve on --metrics-bind-address: %w", err)
	}
	if err := serveInBackground(opts.healthAddress, c.probeHandler(), nil); err != nil {
		return fmt.Errorf("cannot serve on --health-probe-bind-address: %w", err)
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.connection.Start(ctx) })
	group.Go(func() error { return c.reloader.Start(ctx) })
	group.Go(func() error { return c.certificates.Start(ctx) })
	group.Go(func() error { return c.rejectionCheck.Start(ctx) })
	group.Go(func() error { return c.agentRuntimes.Start(ctx) })
	group.Go(func() error { return c.serviceAccounts.Start(ctx) })
	group.Go(func() error { return c.server.Start(ctx) })
	return group.Wait()
}

// serveInBackground serves HTTP, or HTTPS if it has a TLS configuration. The address "0" turns it off.
func serveInBackground(address string, handler http.Handler, tlsConfig *tls.Config) error {
	if address == "0" || address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	if tlsConfig != nil {
		listener = tls.NewListener(listener, tlsConfig)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 90 * time.Second}
	go func() {
		err := server.Serve(listener)
		slog.Error("stopped serving", "address", address, "error", err)
	}()
	return nil
}

// probeHandler serves /healthz and /readyz, and each of their checks below them.
func (c *components) probeHandler() http.Handler {
	readiness := map[string]healthz.Checker{}
	for name, check := range c.readinessChecks() {
		readiness[name] = func(*http.Request) error { return check() }
	}
	probes := map[string]map[string]healthz.Checker{
		"/healthz": {"alive": healthz.Ping},
		"/readyz":  readiness,
	}
	mux := http.NewServeMux()
	for path, checks := range probes {
		handler := http.StripPrefix(path, &healthz.Handler{Checks: checks})
		mux.Handle(path, handler)
		mux.Handle(path+"/", handler)
	}
	return mux
}

// readinessChecks returns the checks of /readyz, by name.
func (c *components) readinessChecks() map[string]func() error {
	return map[string]func() error{
		"serving":              c.server.Ready,
		"certificate":          c.certificates.Ready,
		"certificate-accepted": c.rejectionCheck.Ready,
		"agentruntimes":        c.agentRuntimes.Ready,
	}
}

// ready is nil when every readiness check passes.
func (c *components) ready() error {
	for _, check := range c.readinessChecks() {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// withShutdownDelay calls drain when terminating ends, and returns a context that ends delay later.
// Traffic keeps arriving until every node has dropped this replica from its endpoints.
func withShutdownDelay(terminating context.Context, delay time.Duration, drain func()) context.Context {
	ctx, stop := context.WithCancel(context.Background())
	context.AfterFunc(terminating, func() {
		slog.Info("draining", "delay", delay.String())
		drain()
		time.AfterFunc(delay, stop)
	})
	return ctx
}
