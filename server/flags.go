package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/server/certs"
	"github.com/kagenti/kagenti-webhook/server/internal/reload"
)

// options holds the command line. addFlags describes each field.
type options struct {
	configPaths    reload.Paths
	gatesPaths     reload.Paths
	configMap      types.NamespacedName
	gatesConfigMap types.NamespacedName
	rossoctl       bool

	webhookAddress string
	metricsAddress string
	metricsSecure  bool
	healthAddress  string

	certDir               string
	clientCAPath          string
	clientNames           []string
	caSecret              types.NamespacedName
	webhookConfiguration  string
	configurationOptional bool
	schedule              certs.Schedule

	shutdownDelay time.Duration
	logLevel      slog.Level
	selfTest      bool
	showVersion   bool
}

// parseFlags adds the server's flags to the set, and returns the validated options that args give.
func parseFlags(flags *flag.FlagSet, args []string) (*options, error) {
	opts := &options{}
	opts.addFlags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if err := opts.validate(flags.Args()); err != nil {
		return nil, err
	}
	return opts, nil
}

func (o *options) addFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.configPaths.File, "config-path", "",
		"`file` with the injection defaults, reloaded when it changes (default: built in)")
	flags.StringVar(&o.gatesPaths.File, "feature-gates-path", "",
		"`file` with the feature gates, reloaded when it changes (default: built in)")
	flags.StringVar(&o.configPaths.Fallback, "fallback-config-path", "",
		"`file` to start from if that of --config-path is invalid; the server exits if this one is invalid")
	flags.StringVar(&o.gatesPaths.Fallback, "fallback-feature-gates-path", "",
		"`file` to start from if that of --feature-gates-path is invalid, likewise")
	flags.Func("config-map",
		"`NAMESPACE/NAME` of the ConfigMap behind --config-path, watched so that a change applies at once",
		namespacedNameFlag(&o.configMap))
	flags.Func("feature-gates-map",
		"`NAMESPACE/NAME` of the ConfigMap behind --feature-gates-path, likewise",
		namespacedNameFlag(&o.gatesConfigMap))
	flags.BoolVar(&o.rossoctl, "rossoctl", false,
		"also watch the AgentRuntimes of agent.rossoctl.dev")

	flags.StringVar(&o.webhookAddress, "webhook-bind-address", ":9443",
		"`address` of the webhook")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", ":8080",
		"`address` of /metrics, or 0 for none")
	flags.BoolVar(&o.metricsSecure, "metrics-secure", false,
		"serve /metrics over HTTPS, with the webhook's certificate")
	flags.StringVar(&o.healthAddress, "health-probe-bind-address", ":8081",
		"`address` of /healthz and /readyz, or 0 for none")

	flags.StringVar(&o.certDir, "webhook-cert-path", "",
		"serve tls.crt and tls.key from this `folder`, and manage no certificates")
	flags.StringVar(&o.clientCAPath, "client-ca-path", "",
		"answer only callers with a certificate from a CA in this `file`")
	flags.Func("client-name",
		"with --client-ca-path, a common `name` to accept; may be repeated (default: any)",
		o.addClientName)
	flags.Func("ca-secret",
		"`NAMESPACE/NAME` of the Secret that holds the built-in CA",
		namespacedNameFlag(&o.caSecret))
	flags.StringVar(&o.webhookConfiguration, "webhook-configuration", "kagenti-webhook",
		"`name` of the MutatingWebhookConfiguration that calls this server, whose caBundle the built-in CA fills")
	flags.BoolVar(&o.configurationOptional, "webhook-configuration-optional", false,
		"with the built-in CA, be ready while that MutatingWebhookConfiguration does not exist")
	flags.DurationVar(&o.schedule.CALifetime, "ca-lifetime", 365*24*time.Hour,
		"lifetime of a built-in CA")
	flags.DurationVar(&o.schedule.LeafLifetime, "leaf-lifetime", 7*24*time.Hour,
		"lifetime of a certificate from the built-in CA")
	flags.DurationVar(&o.schedule.Overlap, "ca-overlap", 10*time.Minute,
		"how long an old CA stays trusted beside its successor")

	flags.DurationVar(&o.shutdownDelay, "shutdown-delay", 0,
		"how long to keep serving after SIGTERM, while endpoints drain")
	flags.TextVar(&o.logLevel, "log-level", slog.LevelInfo,
		"`level`: debug, info, warn or error")
	flags.BoolVar(&o.selfTest, "self-test", false,
		"call the installed webhook as the API server would, then exit; helm test runs this")
	flags.BoolVar(&o.showVersion, "version", false,
		"print the version and exit")
}

func (o *options) addClientName(name string) error {
	o.clientNames = append(o.clientNames, name)
	return nil
}

// validate rejects a command line that the server cannot start with.
func (o *options) validate(positional []string) error {
	if o.showVersion || o.selfTest {
		// Neither starts the server.
		return nil
	}
	if len(positional) > 0 {
		return fmt.Errorf("unexpected argument %q; see --help", positional[0])
	}
	if o.configPaths.Fallback != "" && o.configPaths.File == "" {
		return errors.New("--fallback-config-path needs --config-path")
	}
	if o.gatesPaths.Fallback != "" && o.gatesPaths.File == "" {
		return errors.New("--fallback-feature-gates-path needs --feature-gates-path")
	}
	if len(o.clientNames) > 0 && o.clientCAPath == "" {
		return errors.New("--client-name needs --client-ca-path")
	}
	if o.certDir == "" && o.caSecret.Name == "" {
		return errors.New("no certificate source: " +
			"set --ca-secret for the built-in CA, or --webhook-cert-path for your own files")
	}
	return o.schedule.Validate()
}

// namespacedNameFlag returns a flag parser that stores NAMESPACE/NAME in target.
func namespacedNameFlag(target *types.NamespacedName) func(string) error {
	return func(value string) error {
		namespace, name, _ := strings.Cut(value, "/")
		if namespace == "" || name == "" {
			return errors.New("expected NAMESPACE/NAME")
		}
		*target = types.NamespacedName{Namespace: namespace, Name: name}
		return nil
	}
}
