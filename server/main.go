// Command kagenti-webhook injects the AuthBridge sidecars into agent Pods.
package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strconv"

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

const (
	// gcPercent is GOGC. The live heap is a few MiB, so Go's default would collect every few dozen large Pods.
	gcPercent = 225
	// softLimitPercent is GOMEMLIMIT as a part of the container's limit. It keeps the collector from letting a heap
	// that stalled connections have filled grow to several times its size. The server may exceed it if it must.
	softLimitPercent = 40

	// limitVariable holds the container's limit in bytes. The chart sets it through the downward API.
	limitVariable = "CONTAINER_MEMORY_LIMIT"
	// defaultContainerLimit is that of the chart. It is assumed where limitVariable is not set.
	defaultContainerLimit = 256 << 20
)

// configureGarbageCollector sets GOGC and GOMEMLIMIT, each unless the user has set it.
func configureGarbageCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	limit, err := softMemoryLimit(os.Getenv(limitVariable))
	if err != nil {
		slog.Warn("running without a soft memory limit", "error", err)
		return
	}
	debug.SetMemoryLimit(limit)
	slog.Info("set the soft memory limit", "bytes", limit)
}

// softMemoryLimit takes the value of limitVariable.
func softMemoryLimit(containerLimit string) (int64, error) {
	if containerLimit == "" {
		return defaultContainerLimit / 100 * softLimitPercent, nil
	}
	limit, err := strconv.ParseInt(containerLimit, 10, 64)
	if err != nil || limit <= 0 {
		return 0, fmt.Errorf("%s is %q; set it to a number of bytes, or remove it", limitVariable, containerLimit)
	}
	return limit / 100 * softLimitPercent, nil
}
