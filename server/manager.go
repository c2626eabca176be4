package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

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
func newComponents(opts *options, reloader *reload.Reloader, clients *apiClients) (*components, error) {
	restClient := clients.typed.Discovery().RESTClient()
	connection := cluster.NewMonitor(restClient)
	reloader.WatchConfigMaps(clients.typed.CoreV1(), connection, opts.configMap, opts.gatesConfigMap)

	certificates, err := newCertificateSource(opts, clients.typed, connection)
	if err != nil {
		return nil, err
	}
	rejectionCheck := serving.NewRejectionCheck(serving.RejectionCheckOptions{
		APIServerReachable: connection.Reachable,
		GetCertificate:     certificates.GetCertificate,
		Configurations:     clients.typed.AdmissionregistrationV1().MutatingWebhookConfigurations(),
		ConfigurationName:  opts.webhookConfiguration,
	})
	clientAuth, err := admission.NewClientAuth(opts.clientCAPath, opts.clientNames)
	if err != nil {
		return nil, err
	}

	runtimeClients := cluster.Clients{REST: restClient, Dynamic: clients.dynamic}
	agentRuntimes := cluster.NewAgentRuntimes(runtimeClients, cluster.AgentRuntimeOptions{
		Rossoctl:   opts.rossoctl,
		Connection: connection,
	})
	serviceAccounts := cluster.NewServiceAccounts(clients.typed.CoreV1())
	handler := admission.NewHandler(admission.HandlerOptions{
		Injector:           reloader.Injector,
		Owners:             cluster.NewOwners(clients.metadata, clock.RealClock{}),
		AgentRuntimes:      agentRuntimes,
		ServiceAccounts:    serviceAccounts,
		CheckRuntimeLimits: agentRuntimes.CheckLimits,
		Log:                slog.Default(),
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

func newCertificateSource(
	opts *options, client kubernetes.Interface, connection *cluster.Monitor,
) (serving.Source, error) {
	if opts.certDir != "" {
		return serving.NewFileSource(opts.certDir)
	}
	return serving.NewBuiltInSource(client, serving.BuiltInOptions{
		Secret:                opts.caSecret,
		ConfigurationName:     opts.webhookConfiguration,
		ConfigurationOptional: opts.configurationOptional,
		Schedule:              opts.schedule,
		Connection:            connection,
	}), nil
}

// runnable is a component that says whether it needs a leader. The manager assumes that the others do.
type runnable interface {
	manager.Runnable
	manager.LeaderElectionRunnable
}

// runnables lists what the manager runs. None needs a leader, so the manager starts them
// together and stops them together, while the probes and metrics are served before and after.
func (c *components) runnables() []runnable {
	return []runnable{
		c.connection, c.reloader, c.certificates, c.rejectionCheck, c.agentRuntimes, c.serviceAccounts, c.server,
	}
}

// newManager returns a manager that runs the components, and serves the probes and the metrics.
func newManager(opts *options, restConfig *rest.Config, c *components) (manager.Manager, error) {
	useWebhookCertificate := func(config *tls.Config) {
		config.GetCertificate = serving.GetCertificateOrPlaceholder(c.certificates)
	}
	mgr, err := manager.New(restConfig, manager.Options{
		HealthProbeBindAddress: opts.healthAddress,
		Metrics: metricsserver.Options{
			BindAddress:   opts.metricsAddress,
			SecureServing: opts.metricsSecure,
			TLSOpts:       []func(*tls.Config){useWebhookCertificate},
		},
	})
	if err != nil {
		return nil, err
	}

	for _, component := range c.runnables() {
		if err := mgr.Add(component); err != nil {
			return nil, err
		}
	}
	if err := mgr.AddHealthzCheck("alive", healthz.Ping); err != nil {
		return nil, err
	}
	for name, check := range c.readinessChecks() {
		if err := mgr.AddReadyzCheck(name, asChecker(check)); err != nil {
			return nil, err
		}
	}
	metrics.ReportReadiness(c.ready)
	return mgr, nil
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

func asChecker(ready func() error) healthz.Checker {
	return func(*http.Request) error { return ready() }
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
