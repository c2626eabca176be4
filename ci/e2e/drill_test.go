//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// drillTable collects the rows of the final report by release name, since the releases run in parallel.
var drillTable = struct {
	sync.Mutex
	rows map[string]string
}{rows: map[string]string{}}

func TestMain(m *testing.M) {
	m.Run()
	if len(drillTable.rows) == 0 {
		return
	}
	fmt.Print("\n| Drill | Injected | Failed | Uninjected |\n|---|---|---|---|\n")
	for _, name := range slices.Sorted(maps.Keys(drillTable.rows)) {
		fmt.Print(drillTable.rows[name])
	}
}

// drill creates Pods before, during and after a fault, and adds a row to drillTable.
// Any Pod may fail, but no agent Pod may be admitted without its sidecars.
func (r *release) drill(title string, fault func()) podCounts {
	r.t.Helper()
	traffic := r.startTraffic()
	defer traffic.stop() // A failed requirement skips the call below.

	traffic.awaitSteady()
	fault()
	traffic.awaitSteady()
	counts := traffic.stop()

	row := fmt.Sprintf("| %s | %d | %d | %d |\n", title, counts.agentsInjected, counts.agentsFailed, counts.agentsUninjected)
	drillTable.Lock()
	drillTable.rows[r.name] += row
	drillTable.Unlock()

	require.Zero(r.t, counts.agentsUninjected, title)
	return counts
}

// assertNoDowntime runs a drill in which no Pod may fail.
func (r *release) assertNoDowntime(title string, fault func()) {
	r.t.Helper()
	counts := r.drill(title, fault)
	assert.Zero(r.t, counts.agentsFailed+counts.othersFailed, "%s: %v", title, counts.firstAgentError)
}

// assertFailsClosed runs a drill in which agent Pods may be refused for a while, and other Pods may not.
func (r *release) assertFailsClosed(title string, fault func()) {
	r.t.Helper()
	counts := r.drill(title, fault)
	assert.Zero(r.t, counts.othersFailed, title)
}

// assertCABundleRepaired is assertFailsClosed for a fault that must damage caBundle, which the server must repair.
func (r *release) assertCABundleRepaired(title string, fault func()) {
	r.t.Helper()
	r.assertFailsClosed(title, func() {
		r.awaitCABundleRepair(fault)
	})
}
