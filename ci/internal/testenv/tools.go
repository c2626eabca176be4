// Package testenv runs real Kubernetes, Helm and the server for the demo, the tests and the benchmarks.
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
	"time"
)

// Path joins its parts to the root of the checkout.
func Path(parts ...string) string { return filepath.Join(append([]string{root()}, parts...)...) }

var root = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "ci", "tools.sh")); err == nil {
			return dir
		}
	}
	panic("run this from inside the kagenti-webhook checkout")
})

// Tool is a pinned program from ci/tools.sh.
type Tool struct{ Bundle, Program string }

// The programs that tests call as a user would.
var (
	Helm3   = Tool{"helm3", "helm"}
	Helm4   = Tool{"helm4", "helm"}
	Kubectl = Tool{"kubernetes", "kubectl"}
)

var fetched = struct {
	sync.Mutex
	folders map[string]string
}{folders: map[string]string{}}

// Path fetches the program on first use.
func (t Tool) Path() (string, error) {
	fetched.Lock()
	defer fetched.Unlock()
	if fetched.folders[t.Bundle] == "" {
		fetch := exec.Command(Path("ci", "tools.sh"), t.Bundle)
		fetch.Stderr = os.Stderr
		folder, err := fetch.Output()
		if err != nil {
			return "", fmt.Errorf("fetching %s: %w", t.Bundle, err)
		}
		fetched.folders[t.Bundle] = strings.TrimSpace(string(folder))
	}
	return filepath.Join(fetched.folders[t.Bundle], t.Program), nil
}

// Output is what a finished command left.
type Output struct {
	Stdout, Stderr string
	ExitCode       int
	// Err is set when the command did not exit with 0, and quotes its output.
	Err error
}

// Run runs a command to its end.
func Run(cmd *exec.Cmd) Output {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), err, &stdout, &stderr)
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), err}
}

// patience is generous, since it only matters when something is already wrong.
const patience = 3 * time.Minute

// Await polls until the condition returns nil, and otherwise reports its last error.
func Await(ctx context.Context, what string, condition func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for interval := 10 * time.Millisecond; ; interval = min(2*interval, 200*time.Millisecond) {
		err := condition()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, err)
		case <-time.After(interval):
		}
	}
}
