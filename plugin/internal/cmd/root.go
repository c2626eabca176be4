// Package cmd is the plugin's command line, one file per command.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"helm.sh/helm/v3/pkg/cli"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

// exitCode ends a command that has already said what it has to say.
type exitCode int

const (
	exitFindings  exitCode = 1
	exitCannotRun exitCode = 2
)

func (e exitCode) Error() string { return fmt.Sprint("exit code ", int(e)) }

// app is what the commands share.
type app struct {
	helm    *cli.EnvSettings
	timeout time.Duration
	colour  string
	// version is the embedded chart's, so that the two cannot differ.
	version        string
	stdin          io.Reader
	stdout, stderr io.Writer
}

// Run returns the exit code.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	// What the libraries log, we report as findings.
	log.SetOutput(io.Discard)
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())

	a := &app{helm: cli.New(), version: values.Embedded().Metadata.Version, stdin: stdin, stdout: stdout, stderr: stderr}
	root := a.root()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(context.Background())
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	fmt.Fprintln(stderr, "error:", report.Clean(oneLine(err.Error())))
	return int(exitCannotRun)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "kagenti",
		Short: "Check kagenti-webhook, and every other admission webhook",
		Long: "Check kagenti-webhook, and every other admission webhook. No command changes anything.\n\n" +
			"Exit codes: 0, nothing at or above --fail-on; 1, findings; 2, could not run.",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "helm kagenti"},
		Version:           a.version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true}, // Helm's own completion calls ours
	}
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error { return fmt.Errorf("%w; see %s --help", err, c.CommandPath()) })

	// Helm passes some of its own flags through, so all are accepted and the main ones shown.
	flags := root.PersistentFlags()
	a.helm.AddFlags(flags)
	flags.StringVar(&a.colour, "color", os.Getenv("HELM_COLOR"), "")
	flags.StringVar(&a.colour, "colour", a.colour, "")
	flags.String("content-cache", "", "")
	flags.VisitAll(func(f *pflag.Flag) {
		f.Hidden = f.Name != "namespace" && f.Name != "kubeconfig" && f.Name != "kube-context"
	})
	flags.DurationVar(&a.timeout, "timeout", 2*time.Minute, "how long to spend on the cluster")

	root.AddCommand(a.doctor(), a.validate(), a.certs(), a.audit(), a.preview(), a.explain(), a.images(), &cobra.Command{
		Use:   "version",
		Short: "Print the version, which is also that of the embedded chart",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Fprintln(a.stdout, a.version) },
	})
	return root
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (a *app) printer() report.Printer {
	wanted := a.colour != "never" && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return report.NewPrinter(a.stdout, wanted && isTerminal(a.stdout))
}
