package main

import (
	"flag"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/server/certs"
	"github.com/kagenti/kagenti-webhook/server/internal/reload"
)

func parseCommandLine(commandLine string) (*options, error) {
	flags := flag.NewFlagSet("kagenti-webhook", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return parseFlags(flags, strings.Fields(commandLine))
}

func TestFlagDefaults(t *testing.T) {
	opts, err := parseCommandLine("--ca-secret=system/ca")

	require.NoError(t, err)
	assert.Equal(t, &options{
		webhookAddress:       ":9443",
		metricsAddress:       ":8080",
		healthAddress:        ":8081",
		caSecret:             types.NamespacedName{Namespace: "system", Name: "ca"},
		webhookConfiguration: "kagenti-webhook",
		schedule: certs.Schedule{
			CALifetime:   8760 * time.Hour,
			LeafLifetime: 168 * time.Hour,
			Overlap:      10 * time.Minute,
		},
		logLevel: slog.LevelInfo,
	}, opts)
}

func TestEveryFlagSetsItsOption(t *testing.T) {
	opts, err := parseCommandLine(`
		--config-path=/config.yaml --feature-gates-path=/gates.yaml
		--fallback-config-path=/old/config.yaml --fallback-feature-gates-path=/old/gates.yaml
		--config-map=system/config --feature-gates-map=system/gates --rossoctl
		--webhook-bind-address=:1 --metrics-bind-address=:2 --metrics-secure --health-probe-bind-address=:3
		--webhook-cert-path=/certs --client-ca-path=/ca.crt --client-name=first --client-name=second
		--ca-secret=system/ca --webhook-configuration=injector
		--ca-lifetime=3h --leaf-lifetime=2h --ca-overlap=1m
		--shutdown-delay=5s --log-level=debug --self-test --version`)

	require.NoError(t, err)
	assert.Equal(t, &options{
		configPaths:          reload.Paths{File: "/config.yaml", Fallback: "/old/config.yaml"},
		gatesPaths:           reload.Paths{File: "/gates.yaml", Fallback: "/old/gates.yaml"},
		configMap:            types.NamespacedName{Namespace: "system", Name: "config"},
		gatesConfigMap:       types.NamespacedName{Namespace: "system", Name: "gates"},
		rossoctl:             true,
		webhookAddress:       ":1",
		metricsAddress:       ":2",
		metricsSecure:        true,
		healthAddress:        ":3",
		certDir:              "/certs",
		clientCAPath:         "/ca.crt",
		clientNames:          []string{"first", "second"},
		caSecret:             types.NamespacedName{Namespace: "system", Name: "ca"},
		webhookConfiguration: "injector",
		schedule: certs.Schedule{
			CALifetime:   3 * time.Hour,
			LeafLifetime: 2 * time.Hour,
			Overlap:      time.Minute,
		},
		shutdownDelay: 5 * time.Second,
		logLevel:      slog.LevelDebug,
		selfTest:      true,
		showVersion:   true,
	}, opts)
}

func TestFlagValidation(t *testing.T) {
	tests := []struct {
		name        string
		commandLine string
		wantErr     string
	}{
		{name: "certificate files", commandLine: "--webhook-cert-path=/certs"},
		{name: "version needs no certificate", commandLine: "--version"},
		{name: "self-test needs no certificate", commandLine: "--self-test"},
		{name: "no certificate source", commandLine: "", wantErr: "no certificate source: set --ca-secret"},
		{name: "positional argument", commandLine: "--ca-secret=a/b serve", wantErr: `unexpected argument "serve"`},
		{
			name:        "client name without a CA",
			commandLine: "--ca-secret=a/b --client-name=apiserver",
			wantErr:     "--client-name needs --client-ca-path",
		},
		{
			name:        "fallback without its configuration",
			commandLine: "--ca-secret=a/b --fallback-config-path=/config.yaml",
			wantErr:     "--fallback-config-path needs --config-path",
		},
		{
			name:        "fallback without its feature gates",
			commandLine: "--ca-secret=a/b --fallback-feature-gates-path=/gates.yaml",
			wantErr:     "--fallback-feature-gates-path needs --feature-gates-path",
		},
		{name: "name without a namespace", commandLine: "--ca-secret=ca", wantErr: "expected NAMESPACE/NAME"},
		{name: "empty namespace", commandLine: "--config-map=/config", wantErr: "expected NAMESPACE/NAME"},
		{name: "invalid schedule", commandLine: "--ca-secret=a/b --ca-overlap=0", wantErr: "the CA overlap"},
		{name: "unknown log level", commandLine: "--log-level=loud", wantErr: `invalid value "loud"`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := parseCommandLine(test.commandLine)
			if test.wantErr == "" {
				assert.NoError(t, err)
				return
			}
			assert.ErrorContains(t, err, test.wantErr)
		})
	}
}
