// Command bench measures the real server and plugin on a real control plane, and prints Markdown.
// It reads /proc, so it runs on Linux only.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

var (
	onlyFlag     = flag.String("only", "admission,runtimes,burst,scale,preview", "the `parts` to run")
	durationFlag = flag.Duration("duration", time.Second, "the length of one round of load")
	chartFlag    = flag.String("chart", "", "write a chart of CPU per admission to this SVG `file`")
	serveFlag    = flag.String("serve", "",
		"be the `floor` or the conventional server; the benchmark runs itself with this")
)

// parts are the sections of the report, in the order in which they run.
var parts = []struct {
	name string
	run  func(*bench)
}{
	{name: "admission", run: (*bench).measureAdmission},
	{name: "runtimes", run: (*bench).measureAgentRuntimes},
	{name: "burst", run: (*bench).measureBursts},
	{name: "scale", run: (*bench).measureDoctor},
	{name: "preview", run: (*bench).measurePreview},
}

func main() {
	flag.Parse()
	if *serveFlag != "" {
		address := flag.Arg(0)
		inputFile := flag.Arg(1)
		log.Fatal(serveBaseline(*serveFlag, address, inputFile))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir := must(os.MkdirTemp("", "kagenti-bench-"))
	defer os.RemoveAll(dir)
	options := testenv.ControlPlaneOptions{Runner: testenv.Runner{Dir: dir}}
	plane := must(testenv.StartControlPlane(ctx, options))
	defer plane.Stop()

	b := &bench{ControlPlane: plane, ctx: ctx}
	b.install()

	selected := strings.Split(*onlyFlag, ",")
	for _, part := range parts {
		if slices.Contains(selected, part.name) {
			fmt.Printf("\n### %s\n\n", part.name)
			part.run(b)
		}
	}
}

// mustSucceed panics on an error, since no figure after a failed step would mean anything.
// A panic, unlike an exit, runs the deferred calls that stop the cluster.
func mustSucceed(err error) {
	if err != nil {
		panic(err)
	}
}

// must is mustSucceed for a call that also returns a value.
func must[T any](value T, err error) T {
	mustSucceed(err)
	return value
}
