package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/server/schedule"
)

type options struct {
	configPath     string
	gatesPath      string
	configMap      types.NamespacedName
	gatesMap       types.NamespacedName
	webhookAddress string
	metricsAddress string
	metricsSecure  bool
	healthAddress  string
	certFolder     string
	clientCA       string
	clientNames    []string
	caSecret       types.NamespacedName
	configuration  string
	schedule       schedule.Schedule
	shutdownDelay  time.Duration
	logLevel       slog.Level
	selfTest       bool
	showVersion    bool
}

// parseFlags uses the global set, where controller-runtime has put --kubeconfig.
func parseFlags() (o options, err error) {
	flag.StringVar(&o.configPath, "config-path", "", "`file` with the injection defaults, reloaded when it changes (default: built in)")
	flag.StringVar(&o.gatesPath, "feature-gates-path", "", "`file` with the feature gates, reloaded when it changes (default: built in)")
	flag.Func("config-map", "`NAMESPACE/NAME` of the ConfigMap behind --config-path, watched so that a change applies at once", objectName(&o.configMap))
	flag.Func("feature-gates-map", "`NAMESPACE/NAME` of the ConfigMap behind --feature-gates-path, likewise", objectName(&o.gatesMap))
	flag.StringVar(&o.webhookAddress, "webhook-bind-address", ":9443", "`address` of the webhook")
	flag.StringVar(&o.metricsAddress, "metrics-bind-address", ":8080", "`address` of /metrics, or 0 for none")
	flag.BoolVar(&o.metricsSecure, "metrics-secure", false, "serve /metrics over HTTPS, with the webhook's certificate")
	flag.StringVar(&o.healthAddress, "health-probe-bind-address", ":8081", "`address` of /healthz and /readyz, or 0 for none")
	flag.StringVar(&o.certFolder, "webhook-cert-path", "", "serve tls.crt and tls.key from this `folder`, and manage no certificates")
	flag.StringVar(&o.clientCA, "client-ca-path", "", "answer only callers with a certificate from a CA in this `file`")
	flag.Func("client-name", "with --client-ca-path, a common `name` to accept; may be repeated (default: any)", func(name string) error {
		o.clientNames = append(o.clientNames, name)
		return nil
	})
	flag.Func("ca-secret", "`NAMESPACE/NAME` of the Secret that holds the built-in CA", objectName(&o.caSecret))
	flag.StringVar(&o.configuration, "webhook-configuration", "kagenti-webhook", "`name` of the MutatingWebhookConfiguration whose caBundle the built-in CA fills")
	flag.DurationVar(&o.schedule.CALifetime, "ca-lifetime", 365*24*time.Hour, "lifetime of a built-in CA")
	flag.DurationVar(&o.schedule.LeafLifetime, "leaf-lifetime", 7*24*time.Hour, "lifetime of a certificate from the built-in CA")
	flag.DurationVar(&o.schedule.Overlap, "ca-overlap", 10*time.Minute, "how long an old CA stays trusted beside its successor")
	flag.DurationVar(&o.shutdownDelay, "shutdown-delay", 0, "how long to keep serving after SIGTERM, while endpoints drain")
	flag.TextVar(&o.logLevel, "log-level", slog.LevelInfo, "`level`: debug, info, warn or error")
	flag.BoolVar(&o.selfTest, "self-test", false, "call the installed webhook as the API server would, then exit; helm test runs this")
	flag.BoolVar(&o.showVersion, "version", false, "print the version and exit")
	flag.Parse()

	switch {
	case o.showVersion, o.selfTest:
		return o, nil
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; see --help", flag.Arg(0))
	case len(o.clientNames) > 0 && o.clientCA == "":
		return o, errors.New("--client-name needs --client-ca-path")
	case o.certFolder == "" && o.caSecret.Name == "":
		return o, errors.New("no certificate source: set --ca-secret for the built-in CA, or --webhook-cert-path for your own files")
	}
	return o, o.schedule.Validate()
}

func objectName(target *types.NamespacedName) func(string) error {
	return func(value string) error {
		target.Namespace, target.Name, _ = strings.Cut(value, "/")
		if target.Namespace == "" || target.Name == "" {
			return errors.New("expected NAMESPACE/NAME")
		}
		return nil
	}
}
