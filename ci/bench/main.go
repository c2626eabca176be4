// Command bench measures the real proxy, and the real server and plugin on a real control plane. It prints the
// section "Results" of docs/reference/figures.md. It reads /proc, so it runs on Linux only.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

var (
	onlyFlag     = flag.String("only", "admission,memory,cluster,preview,proxy", "the `parts` to run")
	compareFlag  = flag.String("compare", "", "other `builds` of the server to measure in the part admission, with commas")
	durationFlag = flag.Duration("duration", time.Second, "the length of one round of load")
	stallFlag    = flag.String("stall", "", "stall connections to this `address`; the benchmark runs itself so")
)

// These parts of the report need no cluster.
const (
	proxyPart   = "proxy"
	previewPart = "preview"
)

// parts are the others, by name.
var parts = map[string]func(*bench){
	"admission": (*bench).measureAdmission,
	"memory":    (*bench).measureMemory,
	"cluster":   (*bench).measureLargeCluster,
}

func main() {
	flag.Parse()
	if *stallFlag != "" {
		stallConnections(target{address: *stallFlag})
		return
	}
	selected := splitList(*onlyFlag)
	measuresProxy := slices.Contains(selected, proxyPart)
	measuresPreview := slices.Contains(selected, previewPart)
	selected = slices.DeleteFunc(selected, func(name string) bool { return name == proxyPart || name == previewPart })
	if _, err := exec.LookPath("haproxy"); measuresProxy && err != nil {
		log.Fatalf("the part proxy compares with HAProxy: %v; install the package haproxy, or choose other parts with -only", err)
	}
	for _, name := range selected {
		if parts[name] == nil {
			log.Fatalf("-only has the unknown part %q; choose from proxy, preview, admission, memory and cluster", name)
		}
	}
	for _, program := range splitList(*compareFlag) {
		if _, err := exec.LookPath(program); err != nil {
			log.Fatalf("-compare must name builds of the server: %v", err)
		}
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir := must(os.MkdirTemp("", "kagenti-bench-"))
	defer os.RemoveAll(dir)

	fmt.Printf("## Results\n\nThe servers and the load shared %d cores of this processor: %s.\n", runtime.NumCPU(), processorName())
	if len(selected) > 0 {
		measureOnCluster(ctx, dir, selected)
	}
	if measuresPreview {
		measurePreview(ctx, dir)
	}
	// This is last, because it makes this process large, and Linux counts that in the peak memory of the plugin's commands.
	if measuresProxy {
		proxies := newProxyBench(ctx, dir)
		proxies.measureRequests()
		proxies.measureMemory()
	}
}

func measureOnCluster(ctx context.Context, dir string, selected []string) {
	options := testenv.ControlPlaneOptions{Runner: testenv.Runner{Dir: dir}}
	plane := must(testenv.StartControlPlane(ctx, options))
	defer plane.Stop()

	b := &bench{ControlPlane: plane, ctx: ctx}
	b.install()

	kubernetes := must(b.Discovery().ServerVersion())
	fmt.Printf("For the webhook and the plugin, so did Kubernetes %s.\n", kubernetes.GitVersion)
	for _, name := range selected {
		parts[name](b)
	}
}

func splitList(list string) []string {
	return slices.DeleteFunc(strings.Split(list, ","), func(item string) bool { return item == "" })
}

// printTableHeader prints a heading, and the first two lines of a Markdown table.
func printTableHeader(heading string, columns ...string) {
	fmt.Printf("\n### %s\n\n| %s |\n|%s\n", heading, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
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
