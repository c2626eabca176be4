package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func (b *bench) startRival(kind string, given []byte) target {
	address, file := testenv.FreeAddress(), filepath.Join(b.Dir, kind+".json")
	check(os.WriteFile(file, given, 0o600))
	t := target{must(b.Start(kind, must(os.Executable()), "-serve", kind, address, file)), kind, address}
	check(t.Await(b.ctx, func() error { return t.post(b.small.body(), new(bytes.Buffer)) }))
	return t
}

// awaitRuntime returns the sample's answer once the server has seen its AgentRuntime.
func (b *bench) awaitRuntime() (answer []byte) {
	check(testenv.Await(b.ctx, "the AgentRuntime", func() error {
		if answer = b.ours().ask(b.small); !strings.Contains(b.small.patched(answer).Annotations["kagenti.io/injection-status"], "agentRuntime") {
			return errors.New("it does not apply yet")
		}
		return nil
	}))
	return answer
}

func (b *bench) apiCalls() int { return len(must(b.CallsBy(system, release))) }

func (b *bench) admission() {
	ours, least, usual := b.ours(), b.startRival(floor, nil), b.startRival(conventional, must(json.Marshal(b.small.patched(b.awaitRuntime()))))
	defer least.Kill()
	defer usual.Kill()

	header("Pod", "Server", "CPU", "x floor", "Per second", "p50", "p99", "Peak memory")
	var bars []bar
	calls := b.apiCalls()
	for _, size := range []struct {
		name  string
		bytes int
	}{{"2 KB", 0}, {"38 KB", 36_000}, {"250 KB", 250_000}, {"1 MB", 1_000_000}} {
		first := b.small.grownTo(size.bytes)
		injected := first.patched(ours.ask(first))
		second := again(injected)
		if len(injected.Spec.InitContainers) != 4 || !equality.Semantic.DeepEqual(injected, first.patched(usual.ask(first))) ||
			!equality.Semantic.DeepEqual(second.pod, second.patched(ours.ask(second))) {
			panic("the servers do not make the same change, once")
		}
		load := func(t target, r review) func() measure {
			return func() measure { return t.load(r, concurrency, *duration) }
		}
		echo := b.startRival(fullFloor, ours.ask(first))
		results := medians(load(least, first), load(echo, first), load(ours, first), load(ours, second), load(usual, first))
		for i, row := range []struct {
			name string
			target
		}{{floor, least}, {fullFloor, echo}, {"ours", ours}, {"ours, second call", ours}, {conventional, usual}} {
			m := results[i]
			ratio := float64(m.cpu) / float64(results[0].cpu)
			fmt.Printf("| %s | %s | %d µs | %.1f | %.0f | %s | %s | %d MiB |\n",
				size.name, row.name, m.cpu.Microseconds(), ratio, m.perSecond, milliseconds(m.p50), milliseconds(m.p99), row.peakMiB())
			if size.bytes < 100_000 {
				bars = append(bars, bar{size.name, row.name, m.cpu})
			}
		}
		echo.Kill()
		fmt.Printf("| %s | ours, per Pod | %d µs | | | | | |\n", size.name, (results[2].cpu + results[3].cpu).Microseconds())
	}
	fmt.Printf("\nAPI calls during all of that: %d.\n", b.apiCalls()-calls)

	b.restartServer(b.server.Address)
	crowd := b.ours().load(b.small.grownTo(1_000_000), 64, 2*time.Second)
	fmt.Printf("64 Pods of 1 MB at once: peak memory %d MiB, p99 %s.\n", b.ours().peakMiB(), milliseconds(crowd.p99))
	if *chart != "" {
		check(os.WriteFile(*chart, drawBars(bars), 0o600))
	}
}
