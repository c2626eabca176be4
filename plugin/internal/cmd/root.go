// Package cmd is the plugin's command line, with one file for each command.
package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"helm.sh/helm/v3/pkg/cli"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

// exitCode is the error of a command that has already printed why it fails.
type exitCode int

const (
	exitFindings  exitCode = 1
	exitCannotRun exitCode = 2
)

func (e exitCode) Error() string {
	return fmt.Sprintf("exit code %d", int(e))
}

// app holds the global flags and the streams that all commands share.
type app struct {
	helm    *cli.EnvSettings
	timeout time.Duration
	colour  string
	// version is that of the embedded chart, so that the two cannot differ.
	version string

	stdin  io.Reader
	stdout io.Writer
	stderr io.Writer
}

// Run runs the command that args name, and returns its exit code.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	discardLibraryLogs()

	a := &app{
		helm:    cli.New(),
		version: values.Embedded().Metadata.AppVersion,
		stdin:   stdin,
		stdout:  stdout,
		stderr:  stderr,
	}
	root := newRootCommand(a)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(context.Background())
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	a.say("error: ", report.OneLine(err.Error()))
	return int(exitCannotRun)
}

// discardLibraryLogs silences Helm and the Kubernetes clients, whose problems we report as findings.
var discardLibraryLogs = sync.OnceFunc(func() {
	log.SetOutput(io.Discard)
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
})

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "kagenti",
		Short: "Check kagenti-webhook, and every other admission webhook",
		Long: "Check kagenti-webhook, the agents that it protects, and every other admission webhook. " +
			"Start with helm kagenti doctor. Only restart changes a cluster.\n\n" +
			"The exit code is 0 if no finding is as severe as --fail-on, 1 if one is, " +
			"and 2 if the command could not run. " +
			"After 1 or 2, Helm adds a line that says \"exited with error\". That line is not a further problem.",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "helm kagenti"},
		Version:       a.version,
		SilenceErrors: true,
		SilenceUsage:  true,
		// Helm's completion script completes our commands too, so we need none of our own.
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	a.addGlobalFlags(root.PersistentFlags())
	root.AddCommand(
		newDoctorCommand(a),
		newStatusCommand(a),
		newRestartCommand(a),
		newValidateCommand(a),
		newCertsCommand(a),
		newAuditCommand(a),
		newPreviewCommand(a),
		newExplainCommand(a),
		newImagesCommand(a),
		newVersionCommand(a),
	)
	a.wrapHelp(root)
	return root
}

// visibleHelmFlags are those of Helm's global flags that --help shows.
var visibleHelmFlags = []string{"namespace", "kubeconfig", "kube-context"}

// addGlobalFlags accepts all of Helm's global flags, because Helm passes some of them on to a plugin.
func (a *app) addGlobalFlags(flags *pflag.FlagSet) {
	a.helm.AddFlags(flags)

	// Helm 4 has these flags, and the Helm 3 library that we link does not.
	defaultColour := os.Getenv("HELM_COLOR")
	flags.StringVar(&a.colour, "color", defaultColour, "")
	flags.StringVar(&a.colour, "colour", defaultColour, "")
	flags.String("content-cache", "", "")

	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains(visibleHelmFlags, flag.Name)
	})
	flags.DurationVar(&a.timeout, "timeout", 2*time.Minute, "give up reading the cluster after this long")
}

// pipedHelpWidth is the width of a command's description when it does not go to a terminal.
const pipedHelpWidth = 80

// wrapHelp makes --help fit the terminal. Examples are left whole, so that they can be copied.
func (a *app) wrapHelp(root *cobra.Command) {
	width := widthOf(a.stdout)
	wrappedFlags := fmt.Sprintf("FlagUsagesWrapped %d", width)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), "FlagUsages", wrappedFlags))

	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		cmd.Long = wrapParagraphs(cmd.Long, cmp.Or(width, pipedHelpWidth))
	}
}

func wrapParagraphs(text string, width int) string {
	paragraphs := strings.Split(text, "\n\n")
	for i, paragraph := range paragraphs {
		paragraphs[i] = strings.Join(report.Wrap(paragraph, width), "\n")
	}
	return strings.Join(paragraphs, "\n\n")
}

func newVersionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, which is also that of the embedded chart",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			fmt.Fprintln(a.stdout, a.version)
		},
	}
}
