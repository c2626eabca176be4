// Command kagenti-webhook injects the AuthBridge sidecars into agent Pods.
package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // A kubeconfig may name an auth-provider, such as oidc.
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/kagenti/kagenti-webhook/server/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/internal/reload"
	"github.com/kagenti/kagenti-webhook/server/internal/selftest"
)

// version is set by the linker.
var version = "dev"

func main() {
	// controller-runtime has already added --kubeconfig to the global flag set.
	opts, err := parseFlags(flag.CommandLine, os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "kagenti-webhook:", err)
		os.Exit(2)
	}
	if opts.showVersion {
		fmt.Println(version)
		return
	}

	setUpLogging(opts.logLevel)
	if err := run(opts); err != nil {
		slog.Error("cannot run", "error", err)
		os.Exit(1)
	}
}

// setUpLogging sends the server's logs and those of its libraries to stderr, as JSON.
func setUpLogging(level slog.Level) {
	handler := slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level})
	slog.SetDefault(slog.New(handler))
	ctrllog.SetLogger(logr.FromSlogHandler(handler))
	klog.SetLogger(logr.FromSlogHandler(handler))
}

// run serves until a termination signal, or runs the self-test.
func run(opts *options) error {
	reloader, err := reload.New(opts.configPaths, opts.gatesPaths)
	if err != nil {
		return err
	}
	restConfig, err := loadRESTConfig()
	if err != nil {
		return err
	}
	clients, err := cluster.NewClients(restConfig)
	if err != nil {
		return err
	}
	if opts.selfTest {
		return selftest.Run(signals.SetupSignalHandler(), clients.Configurations(), opts.webhookConfiguration)
	}

	configureGarbageCollector()
	components, err := newComponents(opts, reloader, clients)
	if err != nil {
		return err
	}
	slog.Info("starting", "version", version, "address", opts.webhookAddress)
	ctx := withShutdownDelay(signals.SetupSignalHandler(), opts.shutdownDelay, components.server.Drain)
	return components.run(ctx, opts)
}

func loadRESTConfig() (*rest.Config, error) {
	restConfig, err := config.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot find a cluster to connect to; run in a Pod, or set --kubeconfig: %w", err)
	}
	// Pods wait on our reads, so leave rate limits to the API server's priority and fairness.
	restConfig.QPS = -1
	restConfig.UserAgent = "kagenti-webhook/" + version
	return restConfig, nil
}
