package integration

import (
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

var reverseFaults = flag.Bool("reverse-faults", false, "run fault subtests last to first, to show they are independent")

// fault is a problem that a command of the plugin must find, and whose fix must work.
// Each starts from a healthy cluster and leaves one, so it can run alone or in any order.
type fault struct {
	// name is that of the subtest. When empty, the code is used.
	name     string
	code     string
	severity string
	// mentions is text that the finding's message or fix must contain.
	mentions string
	// affects are objects that the finding must list as affected.
	affects []string
	// introduce causes the fault.
	introduce func()
	// fix follows advice that the finding gives in words. When nil, the finding's own command is run.
	fix func()
	// follow takes the place of fix for advice that holds the values to set.
	follow func(testenv.Finding)
	// restore undoes what the fix leaves behind. It is nil when that is nothing.
	restore func()
}

// testFaults runs a subtest for each fault. The command is "doctor" or "audit".
func (r *release) testFaults(command string, faults []fault) {
	for _, f := range inFaultOrder(faults) {
		name := f.name
		if name == "" {
			name = f.code
		}
		passed := r.subtest(name, func(*testing.T) { r.testFault(command, f) })
		if !passed {
			// The fault may still be there, and each later subtest would time out because of it.
			r.t.FailNow()
		}
	}
}

// inFaultOrder returns the cases as listed, or last to first under -reverse-faults.
func inFaultOrder[T any](cases []T) []T {
	ordered := slices.Clone(cases)
	if *reverseFaults {
		slices.Reverse(ordered)
	}
	return ordered
}

// testFault takes one fault from its cause, through its finding and its fix, back to a healthy cluster.
func (r *release) testFault(command string, f fault) {
	f.introduce()
	finding := r.awaitFinding(command, f)

	switch {
	case f.fix != nil:
		f.fix()
	case f.follow != nil:
		f.follow(finding)
	default:
		require.NotEmpty(r.t, finding.Command, finding.Fix)
		shell(r.t, r.Cluster, finding.Command)
	}

	if f.restore != nil {
		// The fix alone must remove the finding.
		eventually(r.t, func(t *assert.CollectT) {
			findings, _ := kagenti(t, r.Cluster, command)
			assert.Empty(t, findings.With(f.code))
		})
		f.restore()
	}
	r.awaitNoFindings(command)
}

// awaitFinding runs the command until it reports the fault, and returns that finding.
func (r *release) awaitFinding(command string, f fault) testenv.Finding {
	r.t.Helper()
	var finding testenv.Finding
	eventually(r.t, func(t *assert.CollectT) {
		findings, output := kagenti(t, r.Cluster, command)
		matching := findings.With(f.code)
		require.NotEmpty(t, matching, output.Stdout)

		finding = matching[0]
		require.Equal(t, f.severity, finding.Severity, finding)
		require.Contains(t, finding.Message+" "+finding.Fix, f.mentions)
		require.Subset(t, finding.AffectedObjects(), f.affects)
		assert.Equal(t, exitCodeForFindings(findings), output.ExitCode)
	})
	return finding
}

// exitCodeForFindings returns the plugin's exit code when --fail-on has its default.
func exitCodeForFindings(findings testenv.Findings) int {
	if len(findings.With("error")) > 0 {
		return 1
	}
	return 0
}

// awaitNoFindings runs the command until it reports nothing, not even a skipped check.
func (r *release) awaitNoFindings(command string, flags ...string) {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		findings, output := kagenti(t, r.Cluster, slices.Concat([]string{command, "--fail-on=skipped"}, r.ignoreFlags, flags)...)
		assert.Empty(t, findings)
		assert.Zero(t, output.ExitCode)
	})
}

// applying returns a step of a fault that applies a manifest.
func (r *release) applying(manifest string) func() {
	return func() { r.apply(manifest) }
}

// runningKubectl returns a step of a fault that runs kubectl. It splits the arguments at spaces.
func (r *release) runningKubectl(args string) func() {
	return func() { require.NoError(r.t, r.tryKubectl(args).Err) }
}

// patching returns a step of a fault that sends a merge patch to KIND/NAME in the agents' namespace.
func (r *release) patching(object, patch string) func() {
	return func() { r.kubectl("patch", object, "--type=merge", "--patch", patch) }
}
