// Command demo installs the chart on a local control plane, injects a Pod, and calls an app through that Pod's proxy.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

var (
	keepFlag = flag.Bool("keep", false, "leave the cluster running")
	downFlag = flag.Bool("down", false, "stop the cluster that -keep left running")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	// SIGPIPE is among them, so that piping into head still cleans up.
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()

	detached := testenv.Runner{Dir: testenv.Path(".demo"), Detach: true}
	var err error
	switch {
	case *downFlag:
		err = tearDown(detached)
	case *keepFlag:
		err = runAndKeep(ctx, detached)
	default:
		err = runAndTearDown(ctx)
	}
	if ctx.Err() != nil {
		return errors.New("interrupted; everything it started is stopped")
	}
	return err
}

// runAndTearDown runs the demo in a temporary directory, and leaves nothing behind.
func runAndTearDown(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "kagenti-demo-")
	if err != nil {
		return err
	}
	runner := testenv.Runner{Dir: dir}
	_, err = runSteps(ctx, runner)
	if err == nil {
		fmt.Println("\nDone. To look around, run: make demo KEEP=1")
	}
	return errors.Join(err, tearDown(runner))
}

// runAndKeep runs the demo, and leaves the cluster running if every step succeeds.
func runAndKeep(ctx context.Context, runner testenv.Runner) error {
	err := os.Mkdir(runner.Dir, 0o700)
	if errors.Is(err, os.ErrExist) {
		return errors.New("an earlier demo was kept; stop it with: make demo-down")
	}
	if err != nil {
		return err
	}

	cluster, err := runSteps(ctx, runner)
	if err != nil || ctx.Err() != nil {
		return errors.Join(err, tearDown(runner))
	}

	// The steps have fetched both, so these calls cannot fail.
	helm, _ := testenv.Helm4.Path()
	kubectl, _ := testenv.Kubectl.Path()
	printAccessInstructions(os.Stdout, cluster.Env(), filepath.Dir(helm), filepath.Dir(kubectl))
	return nil
}

// tearDown stops the runner's processes and deletes its directory.
func tearDown(runner testenv.Runner) error {
	// The demo's own context is already cancelled after an interrupt.
	if err := runner.StopDetached(context.Background()); err != nil {
		return err
	}
	return os.RemoveAll(runner.Dir)
}
