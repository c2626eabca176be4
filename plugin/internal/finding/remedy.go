package finding

import (
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// Remedy is a fix in words, and the command that carries it out if there is one.
type Remedy struct {
	Advice string
	// Command is a line for a POSIX shell. Build it with Command or Kubectl.
	Command string
}

// Command returns a command line in which each word is quoted, so that a name from a cluster stays a name.
func Command(words ...string) string {
	return shellescape.QuoteCommand(words)
}

// Kubectl returns a kubectl command line. The namespace is empty for an object that has none.
func Kubectl(namespace string, args ...string) string {
	if namespace == "" {
		return "kubectl " + Command(args...)
	}
	return Command("kubectl", "-n", namespace) + " " + Command(args...)
}

// WithFix returns the finding with a fix that has no command.
func (f Finding) WithFix(advice string) Finding {
	return f.WithRemedy(Remedy{Advice: advice})
}

// WithRemedy returns the finding with that fix.
func (f Finding) WithRemedy(remedy Remedy) Finding {
	f.Fix = remedy.Advice
	f.Command = remedy.Command
	if remedy.Command != "" {
		f.Fix += ": " + remedy.Command
	}
	return f
}

// Remedy returns the two parts of the finding's fix.
func (f Finding) Remedy() Remedy {
	if f.Command == "" {
		return Remedy{Advice: f.Fix}
	}
	return Remedy{Advice: strings.TrimSuffix(f.Fix, ": "+f.Command), Command: f.Command}
}

// ReapplyChart is the fix for one of the chart's objects that was changed or deleted by hand.
const ReapplyChart = "sync the chart again, or run helm upgrade with the same values (on Helm 4, add --force-conflicts)"
