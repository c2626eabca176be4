// Command kagenti-webhook injects the AuthBridge sidecars into agent Pods.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kagenti/kagenti-webhook/server/internal/admission"
	"github.com/kagenti/kagenti-webhook/server/internal/certs"
	"github.com/kagenti/kagenti-webhook/server/internal/identity"
	"github.com/kagenti/kagenti-webhook/server/internal/reload"
	"github.com/kagenti/kagenti-webhook/server/internal/selftest"
	"github.com/kagenti/kagenti-webhook/server/internal/workload"
)

var version = "dev"

func main() {
	o, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "kagenti-webhook:", err)
		os.Exit(2)
	}
	if o.showVersion {
		fmt.Println(version)
		return
	}
	stderr := newBatchingWriter(os.Stderr)
	logs := slog.NewJSONHandler(stderr, &slog.HandlerOptions{Level: o.logLevel})
	slog.SetDefault(slog.New(logs))
	ctrllog.SetLogger(logr.FromSlogHandler(logs))
	klog.SetLogger(logr.FromSlogHandler(logs))

	if err = run(o); err != nil {
		slog.Error("cannot run", "error", err)
	}
	if stderr.Flush(); err != nil {
		os.Exit(1)
	}
}

func run(o options) error {
	configuration, err := reload.New(o.configPath, o.gatesPath)
	if err != nil {
		return err
	}
	cluster, err := config.GetConfig()
	if err != nil {
		return fmt.Errorf("no cluster to talk to; run in a Pod, or set --kubeconfig: %w", err)
	}
	// Pods wait on our reads, so leave rate limits to the API server's priority and fairness.
	cluster.QPS, cluster.UserAgent = -1, "kagenti-webhook/"+version

	client, err := kubernetes.NewForConfig(cluster)
	if err != nil {
		return err
	}
	if o.selfTest {
		return selftest.Run(signals.SetupSignalHandler(), client, o.configuration)
	}
	configuration.Watch(client.CoreV1(), o.configMap, o.gatesMap)

	certificates, err := certificateSource(o, client)
	if err != nil {
		return err
	}
	callers, err := admission.NewCallers(o.clientCA, o.clientNames)
	if err != nil {
		return err
	}
	runtimes := workload.NewRuntimes(dynamic.NewForConfigOrDie(cluster))
	owners := workload.NewOwners(metadata.NewForConfigOrDie(cluster), clock.RealClock{})
	accounts := identity.NewAccounts(client.CoreV1())
	server, err := admission.Listen(o.webhookAddress, certificates.GetCertificate, callers,
		admission.NewHandler(configuration.Injector, owners, runtimes, accounts, slog.Default()))
	if err != nil {
		return fmt.Errorf("cannot serve on --webhook-bind-address: %w", err)
	}

	mgr, err := manager.New(cluster, manager.Options{
		HealthProbeBindAddress: o.healthAddress,
		Metrics: metricsserver.Options{
			BindAddress:   o.metricsAddress,
			SecureServing: o.metricsSecure,
			TLSOpts:       []func(*tls.Config){func(c *tls.Config) { c.GetCertificate = certificates.GetCertificate }},
		},
	})
	if err != nil {
		return err
	}
	err = errors.Join(
		mgr.Add(configuration), mgr.Add(certificates), mgr.Add(runtimes), mgr.Add(accounts), mgr.Add(server),
		mgr.AddHealthzCheck("alive", healthz.Ping),
		mgr.AddReadyzCheck("serving", check(server.Ready)),
		mgr.AddReadyzCheck("certificate", check(certificates.Ready)),
		mgr.AddReadyzCheck("agentruntimes", check(runtimes.Ready)),
	)
	if err != nil {
		return err
	}
	slog.Info("starting", "version", version, "address", o.webhookAddress)
	return mgr.Start(afterDraining(server, o.shutdownDelay))
}

func certificateSource(o options, client kubernetes.Interface) (certs.Source, error) {
	if o.certFolder != "" {
		return certs.FromFolder(o.certFolder)
	}
	return certs.BuiltIn(client, o.caSecret, o.configuration, o.schedule), nil
}

func check(ready func() error) healthz.Checker {
	return func(*http.Request) error { return ready() }
}

// afterDraining ends some time after SIGTERM, because traffic keeps arriving
// until every node has dropped this replica from its endpoints.
func afterDraining(server *admission.Server, delay time.Duration) context.Context {
	ctx, stop := context.WithCancel(context.Background())
	context.AfterFunc(signals.SetupSignalHandler(), func() {
		slog.Info("draining", "delay", delay.String())
		server.Drain()
		time.AfterFunc(delay, stop)
	})
	return ctx
}
