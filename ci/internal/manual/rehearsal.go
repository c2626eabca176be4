package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// The task pages. The commands of each depend on one another, so each page has a test that runs them for real.
const (
	GettingStarted  = "docs/getting-started.md"
	Callers         = "docs/callers.md"
	Issuer          = "docs/issuer.md"
	Rollout         = "docs/rollout.md"
	Troubleshooting = "docs/troubleshooting.md"
	Install         = "docs/install.md"
)

// TaskPages lists the task pages.
var TaskPages = []string{GettingStarted, Callers, Issuer, Rollout, Troubleshooting, Install}

// LinkCheckout makes the chart and the docs available in another directory.
// The commands run there, since some of them write files.
func LinkCheckout(checkout, dir string) error {
	for _, name := range []string{"chart", "docs"} {
		if err := os.Symlink(filepath.Join(checkout, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// BuildFunctions returns shell functions that replace the build commands, which have suites of their own.
// They check only that a make target or a Go package exists in the checkout.
func BuildFunctions(checkout string) string {
	return fmt.Sprintf(`
make() {
  command make -n -C %[1]q "$@" >/dev/null
}
go() {
  [ "$1" = tool ] || command go -C %[1]q list "$2" >/dev/null
}
docker() {
  [ "$1" = push ]
}
`, checkout)
}

// errorLinePattern matches the line with which Helm and kubectl report a failure.
var errorLinePattern = regexp.MustCompile(`(?m)^Error`)

// Verify compares a run of the block with the page. The block must fail if the page shows
// an error, and succeed otherwise. If the page shows any output, the real output must match it.
func (b CodeBlock) Verify(output string, exitCode int) error {
	showsError := errorLinePattern.MatchString(b.Output)
	failed := exitCode != 0
	if failed != showsError {
		return fmt.Errorf("%sexited with %d, which the page does not show, and printed:\n%s", b.Code, exitCode, output)
	}
	if b.Output != "" && !outputPattern(b.Output).MatchString(output) {
		return fmt.Errorf("%sprinted:\n%s\nbut the page shows:\n%s", b.Code, output, b.Output)
	}
	return nil
}

const wildcard = "..."

var spacesPattern = regexp.MustCompile(` +`)

// outputPattern translates the output that a page shows. A line of "..." stands for any number of lines,
// and "..." within a line for any text. Spaces stand for any padding, since the widths of columns vary.
func outputPattern(shown string) *regexp.Regexp {
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if line == wildcard+"\n" {
			pattern.WriteString(`(?:.*\n)*`)
			continue
		}
		literal := regexp.QuoteMeta(line)
		padded := spacesPattern.ReplaceAllLiteralString(literal, `[ \t]+`)
		pattern.WriteString(strings.ReplaceAll(padded, regexp.QuoteMeta(wildcard), ".*"))
	}
	return regexp.MustCompile("^" + pattern.String() + "$")
}
