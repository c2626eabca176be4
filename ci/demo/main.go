// Command demo installs the chart on a local control plane and shows an injected Pod.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func main() {
	keep := flag.Bool("keep", false, "leave the cluster running")
	down := flag.Bool("down", false, "stop the cluster that -keep left running")
	flag.Parse()
	// SIGPIPE too, so that piping into head still cleans up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	kept := testenv.Runner{Dir: testenv.Path(".demo"), Detach: true}

	var err error
	switch {
	case *down:
		err = remove(kept)
	case *keep:
		err = runAndKeep(ctx, kept)
	default:
		err = runAndRemove(ctx)
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted; everything it started is stopped")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func runAndRemove(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "kagenti-demo-")
	if err != nil {
		return err
	}
	runner := testenv.Runner{Dir: dir}
	if _, err = show(ctx, runner); err == nil {
		fmt.Println("\nDone. To look around, run: make demo KEEP=1")
	}
	return errors.Join(err, remove(runner))
}

func runAndKeep(ctx context.Context, runner testenv.Runner) error {
	if err := os.Mkdir(runner.Dir, 0o700); errors.Is(err, os.ErrExist) {
		return errors.New("an earlier demo was kept; stop it with: make demo-down")
	} else if err != nil {
		return err
	}
	cluster, err := show(ctx, runner)
	if err != nil || ctx.Err() != nil {
		return errors.Join(err, remove(runner))
	}
	// Both were fetched to run the demo.
	helm, _ := testenv.Helm4.Path()
	kubectl, _ := testenv.Kubectl.Path()
	fmt.Println("\nThe cluster is still running. Use it with:")
	fmt.Println()
	for _, variable := range cluster.Env() {
		if name, value, _ := strings.Cut(variable, "="); name == "KUBECONFIG" || name == "HELM_DATA_HOME" {
			fmt.Printf("  export %s=%q\n", name, value)
		}
	}
	fmt.Printf("  export PATH=\"%s:%s:$PATH\"\n\nStop it with: make demo-down\n", filepath.Dir(helm), filepath.Dir(kubectl))
	return nil
}

func remove(runner testenv.Runner) error {
	if err := runner.StopDetached(context.Background()); err != nil {
		return err
	}
	return os.RemoveAll(runner.Dir)
}
