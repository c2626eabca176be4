//go:build compat

package compat

import (
	"go/types"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const modulePath = "github.com/kagenti/kagenti-webhook"

// assertNothingBreaks takes the number of released entries, which is fixed, to prove that all were read.
func assertNothingBreaks(t *testing.T, releasedEntries int, released, current inventory) {
	t.Helper()
	require.Len(t, released, releasedEntries)
	for _, change := range breakingChanges(released, current) {
		t.Errorf("%s. It was released, so restore it.", change)
	}
}

func TestTheReleasedValuesRemain(t *testing.T) {
	tests := []struct {
		file            string
		list            func([]byte) (inventory, error)
		releasedEntries int
	}{
		{file: "values.yaml", list: valuesInventory, releasedEntries: 207},
		{file: "values.schema.json", list: schemaInventory, releasedEntries: 329},
	}
	for _, test := range tests {
		t.Run(test.file, func(t *testing.T) {
			read := func(tr tree) inventory {
				text, err := os.ReadFile(tr.path("chart", test.file))
				require.NoError(t, err)
				keys, err := test.list(text)
				require.NoError(t, err)
				return keys
			}
			assertNothingBreaks(t, test.releasedEntries, read(releasedTree(t)), read(currentTree()))
		})
	}
}

// hiddenPluginFlags are accepted by every command and left out of its help. Helm passes them through.
var hiddenPluginFlags = []string{
	"burst-limit", "color", "colour", "content-cache", "debug", "kube-apiserver", "kube-as-group", "kube-as-user",
	"kube-ca-file", "kube-insecure-skip-tls-verify", "kube-tls-server-name", "kube-token", "qps",
	"registry-config", "repository-cache", "repository-config",
}

func TestTheReleasedFlagsRemain(t *testing.T) {
	t.Run("server", func(t *testing.T) {
		assertNothingBreaks(t, 22, serverFlags(t, releasedTree(t)), serverFlags(t, currentTree()))
	})
	t.Run("plugin", func(t *testing.T) {
		released := pluginFlags(t, releasedTree(t).build(t, "./plugin"), "kagenti")
		current := pluginFlags(t, currentTree().build(t, "./plugin"), "kagenti")
		assertNothingBreaks(t, 195, released, current)
	})
}

func serverFlags(t *testing.T, tr tree) inventory {
	t.Helper()
	return flagInventory("kagenti-webhook", helpOf(t, tr.build(t, "./server")), serverFlag)
}

// pluginFlags lists the flags of a command, such as "kagenti doctor", and of its subcommands.
func pluginFlags(t *testing.T, plugin, command string) inventory {
	t.Helper()
	args := strings.Fields(command)[1:]
	// The plugin prints its help only if it knows every flag. The value 1 is valid for a flag of any type.
	for _, flag := range hiddenPluginFlags {
		args = append(args, "--"+flag+"=1")
	}
	help := helpOf(t, plugin, args...)

	flags := flagInventory(command, help, pluginFlag)
	for _, subcommand := range subcommands(help) {
		maps.Copy(flags, pluginFlags(t, plugin, command+" "+subcommand))
	}
	return flags
}

func helpOf(t *testing.T, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, append(args, "--help")...)
	// Some defaults come from the environment.
	command.Env = testenv.Offline(t.TempDir()).Env()
	output := testenv.Run(command)
	require.NoError(t, output.Err)
	return output.Stdout + output.Stderr
}

func TestTheReleasedSourceRemains(t *testing.T) {
	released := loadPackages(t, releasedTree(t))
	current := loadPackages(t, currentTree())

	t.Run("reason codes", func(t *testing.T) {
		assertNothingBreaks(t, 39, codes(t, released, "server/inject"), codes(t, current, "server/inject"))
	})
	t.Run("finding codes", func(t *testing.T) {
		const findingPackage = "plugin/internal/finding"
		assertNothingBreaks(t, 77, codes(t, released, findingPackage), codes(t, current, findingPackage))
	})
	t.Run("metrics", func(t *testing.T) {
		assertNothingBreaks(t, 10, metricInventory(released), metricInventory(current))
	})
	t.Run("Go API", func(t *testing.T) {
		releasedAPI := publicPackages(released)
		assert.Contains(t, releasedAPI, modulePath+"/server/inject")
		for _, change := range incompatibleAPIChanges(releasedAPI, publicPackages(current)) {
			t.Errorf("%s. This breaks importers of the released API.", change)
		}
	})
}

// loadPackages type-checks the product's source, without its tests. Nothing under ci/ can be imported.
func loadPackages(t *testing.T, tr tree) []*packages.Package {
	t.Helper()
	config := &packages.Config{
		Context: t.Context(),
		Dir:     tr.root,
		Mode:    packages.LoadSyntax,
	}
	pkgs, err := packages.Load(config, "./chart/...", "./crds/...", "./plugin/...", "./server/...")
	require.NoError(t, err)
	for _, pkg := range pkgs {
		require.Empty(t, pkg.Errors, "loading %s in the %s tree", pkg.PkgPath, tr.name)
	}
	return pkgs
}

// codes lists the constants of the type Code that the package in that folder exports.
func codes(t *testing.T, pkgs []*packages.Package, folder string) inventory {
	t.Helper()
	var codeType types.Object
	for _, pkg := range pkgs {
		if pkg.PkgPath == modulePath+"/"+folder {
			codeType = pkg.Types.Scope().Lookup("Code")
		}
	}
	require.NotNil(t, codeType, "%s has no type Code", folder)
	return constantsOfType(pkgs, codeType.Type())
}
