package testenv

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Output is the result of a finished command.
type Output struct {
	Stdout   string
	Stderr   string
	ExitCode int
	// Err is set when the command did not exit with 0, and quotes its output.
	Err error
}

// Run runs a command to its end.
func Run(cmd *exec.Cmd) Output {
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()

	output := Output{
		Stdout:   stdout.String(),
		Stderr:   stderr.String(),
		ExitCode: cmd.ProcessState.ExitCode(),
	}
	if err != nil {
		program := filepath.Base(cmd.Path)
		args := strings.Join(cmd.Args[1:], " ")
		output.Err = fmt.Errorf("%s %s: %w\n%s%s", program, args, err, output.Stdout, output.Stderr)
	}
	return output
}

// Env returns the variables that point Helm and kubectl at this cluster.
func (c *Cluster) Env() []string {
	return []string{
		"KUBECONFIG=" + c.Kubeconfig,
		"KUBECACHEDIR=" + filepath.Join(c.home, "kube-cache"),
		"HELM_DATA_HOME=" + filepath.Join(c.home, "helm"),
		"HELM_CACHE_HOME=" + filepath.Join(c.home, "helm-cache"),
		"HELM_CONFIG_HOME=" + filepath.Join(c.home, "helm"),
	}
}

// commandEnv returns this process's environment with Env in place of the user's Helm settings.
func (c *Cluster) commandEnv() []string {
	var env []string
	for _, variable := range os.Environ() {
		// HELM_KUBECONTEXT and its like would send Helm to the user's own cluster,
		// and COLUMNS would wrap the plugin's output.
		if !strings.HasPrefix(variable, "HELM_") && !strings.HasPrefix(variable, "COLUMNS=") {
			env = append(env, variable)
		}
	}
	return append(env, c.Env()...)
}

// Command prepares Helm or kubectl. A tool that cannot be fetched fails when the command runs.
func (c *Cluster) Command(ctx context.Context, tool Tool, args ...string) *exec.Cmd {
	path, err := tool.Path()
	cmd := exec.CommandContext(ctx, path, args...)
	if err != nil {
		cmd.Err = err
	}
	cmd.Env = c.commandEnv()
	return cmd
}

// Run runs Helm or kubectl.
func (c *Cluster) Run(ctx context.Context, tool Tool, args ...string) Output {
	return Run(c.Command(ctx, tool, args...))
}

// Pipe is Run with standard input.
func (c *Cluster) Pipe(ctx context.Context, input string, tool Tool, args ...string) Output {
	cmd := c.Command(ctx, tool, args...)
	cmd.Stdin = strings.NewReader(input)
	return Run(cmd)
}

// Shell prepares a command line as a user would paste it, with the pinned Helm and kubectl on PATH.
func (c *Cluster) Shell(ctx context.Context, helm Tool, line string) *exec.Cmd {
	helmDir := filepath.Dir(c.Command(ctx, helm).Path)
	kubectlDir := filepath.Dir(c.Command(ctx, Kubectl).Path)

	// The directories are passed as $0, so that they need no quoting.
	script := "PATH=$0:$PATH; " + line
	shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script, helmDir+":"+kubectlDir)
	shell.Env = c.commandEnv()
	return shell
}

// Path joins its parts to the root of the checkout.
func Path(parts ...string) string {
	return filepath.Join(checkoutRoot(), filepath.Join(parts...))
}

var checkoutRoot = sync.OnceValue(findCheckoutRoot)

// findCheckoutRoot walks up from the working directory, since go test runs each package in its own.
func findCheckoutRoot() string {
	dir, _ := os.Getwd() // A failure ends in the panic below.
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "ci", "tools.sh")); err == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	panic("run this from inside the kagenti-webhook checkout")
}

// Tool is a pinned program from ci/tools.sh.
type Tool struct {
	// Bundle is the name under which ci/tools.sh fetches the program.
	Bundle string
	// Program is the name of the executable in that bundle.
	Program string
}

// The programs that tests call as a user would.
var (
	Helm3    = Tool{Bundle: "helm3", Program: "helm"}
	Helm4    = Tool{Bundle: "helm4", Program: "helm"}
	Kubectl  = Tool{Bundle: "kubernetes", Program: "kubectl"}
	Promtool = Tool{Bundle: "promtool", Program: "promtool"}
)

var (
	// bundleMutex guards bundleDirs, and keeps parallel tests from fetching a bundle twice.
	bundleMutex sync.Mutex
	// bundleDirs holds the directory of each bundle that has been fetched.
	bundleDirs = map[string]string{}
)

// Path returns the program's path, and fetches its bundle on first use.
func (t Tool) Path() (string, error) {
	bundleMutex.Lock()
	defer bundleMutex.Unlock()

	if bundleDirs[t.Bundle] == "" {
		dir, err := fetchBundle(t.Bundle)
		if err != nil {
			return "", err
		}
		bundleDirs[t.Bundle] = dir
	}
	return filepath.Join(bundleDirs[t.Bundle], t.Program), nil
}

// fetchBundle runs ci/tools.sh, which prints the directory that holds the bundle.
func fetchBundle(bundle string) (string, error) {
	cmd := exec.Command(Path("ci", "tools.sh"), bundle)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("fetching %s: %w", bundle, err)
	}
	return strings.TrimSpace(string(stdout)), nil
}
