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

const (
	release   = "kagenti-webhook"
	system    = "kagenti-webhook-system"
	namespace = "team1"
)

var (
	only     = flag.String("only", "admission,runtimes,burst,scale,preview", "the `parts` to run")
	duration = flag.Duration("duration", time.Second, "the length of one round of load")
	chart    = flag.String("chart", "", "write a chart of CPU per admission to this SVG `file`")
	rival    = flag.String("serve", "", "be the `floor` or the conventional server; the benchmark runs itself with this")
)

// bench is the cluster under measurement. Its steps panic on failure, since nothing after one would mean anything.
type bench struct {
	*testenv.ControlPlane
	ctx    context.Context
	server *testenv.Server
	// small is the review of a 2 KB Pod whose ReplicaSet leads to an AgentRuntime.
	small review
}

func main() {
	flag.Parse()
	if *rival != "" {
		log.Fatal(serveRival(*rival, flag.Arg(0), flag.Arg(1)))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir := must(os.MkdirTemp("", "kagenti-bench-"))
	defer os.RemoveAll(dir)
	b := &bench{ControlPlane: must(testenv.StartControlPlane(ctx, testenv.ControlPlaneOptions{Runner: testenv.Runner{Dir: dir}})), ctx: ctx}
	defer b.Stop()
	b.install()

	for _, part := range []struct {
		name string
		run  func()
	}{{"admission", b.admission}, {"runtimes", b.runtimes}, {"burst", b.burst}, {"scale", b.scale}, {"preview", b.preview}} {
		if slices.Contains(strings.Split(*only, ","), part.name) {
			fmt.Printf("\n### %s\n\n", part.name)
			part.run()
		}
	}
}

func (b *bench) install() {
	address := testenv.FreeAddress()
	b.run(testenv.Helm4, "install", release, testenv.Path("chart"), "-n", system, "--create-namespace", "--wait", "--set", "replicaCount=0,webhook.url=https://"+address)
	check(b.InstallPlugin())
	b.restartServer(address)
	check(b.CreateNamespace(b.ctx, namespace, nil))
	b.run(testenv.Kubectl, "apply", "-n", namespace, "-f", testenv.Path("docs", "examples", "agent-namespace.yaml"), "-f", testenv.Path("docs", "examples", "weather-agent.yaml"))
	b.small = review{pod: samplePod(must(b.AwaitPods(b.ctx, namespace, "app=weather-agent", 1))[0].OwnerReferences)}
}

// restartServer gives each part a server whose peak memory is that part's own.
func (b *bench) restartServer(address string) {
	if b.server != nil {
		b.server.Kill()
	}
	b.server = must(b.StartServer(b.ctx, system, release, address))
	check(b.server.AwaitReady(b.ctx))
}

func (b *bench) run(tool testenv.Tool, args ...string) string {
	output := b.Run(b.ctx, tool, args...)
	check(output.Err)
	return output.Stdout
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func header(columns ...string) {
	fmt.Printf("| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}
