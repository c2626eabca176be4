package inject_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// listOf is a YAML list of count items. The format gets each item's number, from 1.
func listOf(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i+1)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func bypassPathOfSize(size int) string {
	return "kagenti.io/inbound-bypass-paths: /" + strings.Repeat("x", size-1)
}

func TestInputPastALimitIsRefused(t *testing.T) {
	tests := map[string]struct {
		given scenario
		want  string // empty at the limit
	}{
		"8 KiB of paths": {given: scenario{annotations: bypassPathOfSize(8192)}},
		"more paths":     {given: scenario{annotations: bypassPathOfSize(8193)}, want: "its limit is 8 KiB"},
		"a long list of ports": {
			given: scenario{annotations: "kagenti.io/inbound-ports-exclude: " + strings.Repeat("1;", 5000)},
			want:  "its limit is 8 KiB",
		},
		"256 containers": {given: scenario{spec: "containers: " + listOf(256, "{name: c%d}")}},
		"more containers": {
			given: scenario{spec: "initContainers: " + listOf(256, "{name: c%d}")},
			want:  "257 containers, and the webhook's limit is 256",
		},
		"ports": {
			given: scenario{spec: "containers: [{name: app, ports: " + listOf(4097, "{containerPort: %d}") + "}]"},
			want:  "limit is 4096",
		},
		"volumes": {given: scenario{spec: "volumes: " + listOf(4097, "{name: v%d}")}, want: "limit is 4096"},
		"an AgentRuntime's endpoint": {
			given: scenario{runtimes: []string{
				runtimeFor("name: a", "trace: {endpoint: 'http://"+strings.Repeat("x", 4096)+"'}"),
			}},
			want: "AgentRuntime a gives OTEL_EXPORTER_OTLP_ENDPOINT a value of 4103 bytes",
		},
		"a tiny quantity": {
			given: scenario{spec: "containers: [{name: app, resources: {requests: {cpu: '1e-999999999'}}}]"},
			want:  "an exponent from -99 to 99",
		},
		"a huge Pod-level quantity": {
			given: scenario{spec: "resources: {limits: {memory: '1e999999999'}}"},
			want:  "spec.resources has",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			got := test.given.result(t)
			if test.want == "" {
				assert.Equal(t, inject.Injected, got.Outcome, got.Reasons)
				return
			}
			require.Equal(t, "over-limit", codesOf(got.Reasons))
			assert.Contains(t, got.Reasons[0].Cause, test.want)
		})
	}
}

// result is admit for a Pod that the Kubernetes types could not decode.
func (s scenario) result(t *testing.T) inject.Result {
	t.Helper()
	return s.injector(t).Inject(s.request(t, s.podJSON(t)))
}

func TestAnAbsurdQuantityInTheConfigurationIsRefused(t *testing.T) {
	const sidecar = "sidecars: [{name: a, image: a, resources: {limits: {cpu: '1e-999999999'}}}]"
	for name, test := range map[string]struct{ config, wantPath string }{
		"a limit":            {config: addon(sidecar), wantPath: "addons.0.sidecars.0.resources.limits.cpu"},
		"after a wrong type": {config: addon("namespaces: 1, " + sidecar), wantPath: "resources.limits.cpu"},
		"a size": {
			config:   addon("volumes: [{name: v, emptyDir: {sizeLimit: '1e-999999999'}}]"),
			wantPath: "emptyDir.sizeLimit",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := config.Parse([]byte("{" + test.config + "}"))
			assert.ErrorContains(t, err, test.wantPath+": a quantity may have at most 64 characters")
		})
	}
}

func TestALongWorkloadNameIsRefused(t *testing.T) {
	request := scenario{}.request(t, scenario{}.podJSON(t))
	request.Workload = deploymentNamed(strings.Repeat("x", 1025))
	assert.Equal(t, "over-limit", codesOf(scenario{}.injector(t).Inject(request).Reasons))
}

func TestAnAnswerStaysSmall(t *testing.T) {
	container := "{name: " + strings.Repeat("x", 100_000) + ", ports: " + listOf(4000, "{containerPort: %d, protocol: UDP}") + "}"
	got := scenario{spec: "restartPolicy: Never, containers: [" + container + "]"}.result(t)
	assert.Len(t, got.Warnings, 20)
	assert.Less(t, len(got.Warnings[0].String()), 400)
}

func liveHeapBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc) //nolint:gosec // A test's heap is far below the limit.
}

// Nothing has validated a Pod when the webhook sees it, so any of its strings can be long.
func TestPodsCannotFillTheCaches(t *testing.T) {
	const pods = 40
	long := strings.Repeat("x", 250_000)
	for name, given := range map[string]scenario{
		"a workload's name": {},
		"a port's name": {
			spec: "containers: [{name: app, ports: [{name: weather, containerPort: 8000}]}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			injector := given.injector(t)
			pod := string(given.podJSON(t))
			before := liveHeapBytes()
			for i := range pods {
				distinct := strings.ReplaceAll(pod, `"name":"weather"`, fmt.Sprintf(`"name":"%d%s"`, i, long))
				injector.Inject(given.request(t, []byte(distinct)))
			}
			assert.Less(t, liveHeapBytes()-before, int64(pods*len(long)/4))
			runtime.KeepAlive(injector)
		})
	}
}

func TestAPodWithoutAWorkloadIsItsOwn(t *testing.T) {
	given := scenario{}
	request := given.request(t, given.podJSON(t))
	want := given.injector(t).Inject(request)

	request.Workload = owner.Workload{}
	assert.Equal(t, want, given.injector(t).Inject(request))
	assert.Equal(t, "Pod/weather", want.Status.Workload)
	assert.NotEmpty(t, given.injector(t).Explain(request))
}
