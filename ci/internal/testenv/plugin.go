package testenv

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// InstallPlugin makes bin/helm-kagenti available to this Cluster's Helm.
func (c *Cluster) InstallPlugin() error {
	return Run(exec.Command(Path("ci", "stage-plugin.sh"), Path("bin", "helm-kagenti"), filepath.Join(c.home, "helm", "plugins", "kagenti"))).Err
}

// Finding is the plugin's JSON output, as a user's program would read it.
type Finding struct {
	Code, Severity, Object, Message, Fix, File string
	Line                                       int
}

// Findings are those of one run.
type Findings []Finding

// Kagenti runs the plugin through Helm, and decodes its findings.
func (c *Cluster) Kagenti(ctx context.Context, helm Tool, args ...string) (Findings, Output, error) {
	output := c.Run(ctx, helm, append([]string{"kagenti", "-o", "json"}, args...)...)
	var report struct{ Findings Findings }
	if err := json.Unmarshal([]byte(output.Stdout), &report); err != nil {
		return nil, output, fmt.Errorf("no findings in the output: %w; %w", err, output.Err)
	}
	return report.Findings, output, nil
}

// With returns the findings that have that code or severity.
func (all Findings) With(codeOrSeverity string) (some Findings) {
	for _, f := range all {
		if f.Code == codeOrSeverity || f.Severity == codeOrSeverity {
			some = append(some, f)
		}
	}
	return some
}

var commandInFix = regexp.MustCompile(`: ((kubectl|helm) .*)$`)

// Command is the command that the fix ends in, or "".
func (f Finding) Command() string {
	if found := commandInFix.FindStringSubmatch(f.Fix); found != nil {
		return found[1]
	}
	return ""
}

// Shell prepares a command line as a user would paste it, with the pinned Helm and kubectl on PATH.
func (c *Cluster) Shell(ctx context.Context, helm Tool, line string) *exec.Cmd {
	cmd := c.Command(ctx, helm)
	kubectl := c.Command(ctx, Kubectl)
	folders := strings.Join([]string{filepath.Dir(cmd.Path), filepath.Dir(kubectl.Path)}, ":")
	shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", `PATH=$0:$PATH; `+line, folders)
	shell.Env = cmd.Env
	return shell
}
