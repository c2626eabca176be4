//go:build compat

package compat

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// nameLister returns the names of one kind in a tree.
type nameLister func(*testing.T, tree) sets.Set[string]

func TestReleasedNamesStay(t *testing.T) {
	tests := []struct {
		kind string
		list nameLister
		// released is the number of names in the release, which shows that list finds them all.
		released int
	}{
		{kind: "value", list: values, released: 533},
		{kind: "server flag", list: serverFlags, released: 23},
		{kind: "command or flag", list: pluginFlags, released: 180},
		{kind: "reason code", list: reasonCodes, released: 70},
		{kind: "finding code", list: findingCodes, released: 107},
		// Another test compares this page with the code.
		{kind: "metric", list: onPage("docs/monitoring.md", "`(kagenti_webhook_\\w+)`"), released: 15},
		{kind: "reason for a grade", list: gradeReasons, released: 21},
		{kind: "label or annotation", list: podKeys, released: 18},
	}
	release := releasedTree(t, lastVersion)
	changelog := currentTree().read(t, "docs/changelog.md")

	for _, test := range tests {
		t.Run(test.kind, func(t *testing.T) {
			released := test.list(t, release)
			require.Len(t, released, test.released)
			listed, err := removedNames(changelog, lastVersion, test.kind)
			require.NoError(t, err)

			gone := sets.New[string]()
			for name := range goneNames(released, test.list(t, currentTree())) {
				// An override has the keys of the defaults, and the changelog lists them once.
				gone.Insert(strings.Replace(name, ".overrides[].", ".", 1))
			}

			assert.Empty(t, sets.List(gone.Difference(listed)),
				`These are gone. Restore them, or list them in docs/changelog.md, in a table "Removed %s".`, test.kind)
			assert.Empty(t, sets.List(listed.Difference(gone)),
				"docs/changelog.md lists these as removed, but they still exist or were never released.")
		})
	}
}

func values(t *testing.T, tr tree) sets.Set[string] {
	t.Helper()
	names, err := valueNames([]byte(tr.read(t, "chart/values.schema.json")))
	require.NoError(t, err)
	return names
}

// labelPattern leaves out kagenti.io/Injekt, the page's example of a typo.
const labelPattern = "`(kagenti\\.io/(?:CONTAINER|[a-z])[^`:]*)"

// onPage lists what the pattern captures in a page of the manual.
func onPage(page, pattern string) nameLister {
	return func(t *testing.T, tr tree) sets.Set[string] {
		return captures(tr.read(t, page), regexp.MustCompile("(?m)"+pattern))
	}
}

// releasedOrNow is for names that the release has listed in another way than this tree does.
func releasedOrNow(released, now nameLister) nameLister {
	return func(t *testing.T, tr tree) sets.Set[string] {
		if tr == currentTree() {
			return now(t, tr)
		}
		return released(t, tr)
	}
}

// inRegistry lists the codes of this tree that pass a test.
func inRegistry(keep func(codes.Entry) bool) nameLister {
	return func(*testing.T, tree) sets.Set[string] {
		names := sets.New[string]()
		for _, entry := range codes.All() {
			if keep(entry) {
				names.Insert(string(entry.Code))
			}
		}
		return names
	}
}

var (
	reasonCodes = releasedOrNow(onPage("docs/reason-codes.md", `^### (.+)`), inRegistry(func(e codes.Entry) bool {
		return codes.IsFromWebhook(e.Code) || e.IsReportedBy(codes.ByGuard)
	}))
	findingCodes = releasedOrNow(onPage("docs/checks.md", `^### (.+)`), inRegistry(func(e codes.Entry) bool {
		return e.IsReportedBy(codes.ByPlugin)
	}))
	gradeReasons = releasedOrNow(inTableOfGrades, inRegistry(func(e codes.Entry) bool {
		return e.Protection.Grade != ""
	}))
	podKeys = releasedOrNow(onPage("docs/labels-and-annotations.md", labelPattern), onPage("docs/reference/labels.md", labelPattern))
)

func inTableOfGrades(t *testing.T, tr tree) sets.Set[string] {
	t.Helper()
	return codeSpansIn(tr.read(t, "docs/status.md"), regexp.MustCompile(`(?m)^\|[^|]+\| (none|partial|unknown) \|`))
}

// These match the lines of --help.
var (
	serverFlag    = regexp.MustCompile(`(?m)^  -([\w-]+)`)
	pluginFlag    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)
	pluginCommand = regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
)

// serverFlags returns names such as "--config-path".
func serverFlags(t *testing.T, tr tree) sets.Set[string] {
	t.Helper()
	names := sets.New[string]()
	for flag := range captures(help(t, tr.server(t)), serverFlag) {
		names.Insert("--" + flag)
	}
	return names
}

// pluginFlags returns names such as "helm kagenti status" and "helm kagenti status --probe".
func pluginFlags(t *testing.T, tr tree) sets.Set[string] {
	t.Helper()
	plugin := tr.plugin(t)
	names := sets.New[string]()
	for command := range captures(help(t, plugin), pluginCommand) {
		names.Insert("helm kagenti " + command)
		for flag := range captures(help(t, plugin, command), pluginFlag) {
			names.Insert("helm kagenti " + command + " " + flag)
		}
	}
	return names
}

func help(t *testing.T, program string, args ...string) string {
	t.Helper()
	output := testenv.Run(exec.Command(program, append(args, "--help")...))
	require.NoError(t, output.Err)
	return output.Stdout + output.Stderr
}

func TestTheGoAPIStays(t *testing.T) {
	report := apidiff.ModuleChanges(goAPI(t, releasedTree(t, lastVersion)), goAPI(t, currentTree()))
	for _, change := range report.Changes {
		assert.True(t, change.Compatible, "This breaks programs that import crds/: %s", change.Message)
	}
}

// goAPI loads the packages under crds/, which are the only ones that other programs may import.
func goAPI(t *testing.T, tr tree) *apidiff.Module {
	t.Helper()
	config := &packages.Config{Dir: string(tr), Mode: packages.NeedName | packages.NeedTypes}
	loaded, err := packages.Load(config, "./crds/...")
	require.NoError(t, err)
	require.NotEmpty(t, loaded)

	module := &apidiff.Module{Path: "github.com/kagenti/kagenti-webhook"}
	for _, pkg := range loaded {
		require.Empty(t, pkg.Errors)
		module.Packages = append(module.Packages, pkg.Types)
	}
	return module
}
