package report

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// pathInRepository returns the path by which GitHub knows a finding's file, or "" if it has no file there.
func pathInRepository(file string) string {
	if file == "" || file == "--set" || file == finding.StdinFile {
		return ""
	}
	absolute, err := filepath.Abs(file)
	if err != nil {
		return ""
	}
	relative, err := filepath.Rel(repositoryRoot(), absolute)
	if err != nil || !filepath.IsLocal(relative) {
		return ""
	}
	return filepath.ToSlash(relative)
}

// repositoryRoot is the top of the checkout that holds the working directory, or else that directory.
func repositoryRoot() string {
	start, _ := os.Getwd() // Without it, no path is in the repository.
	for folder := start; filepath.Dir(folder) != folder; folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, ".git")); err == nil {
			return folder
		}
	}
	return start
}

var annotationCommands = map[finding.Severity]string{
	finding.Error:   "error",
	finding.Warning: "warning",
	finding.Info:    "notice",
	finding.Skipped: "notice",
}

// The runner takes ##[ for the start of a command anywhere in a line. Escape has removed the line ends.
var (
	messageEscaper  = strings.NewReplacer("%", "%25", "##[", "## [")
	propertyEscaper = strings.NewReplacer("%", "%25", "##[", "## [", ":", "%3A", ",", "%2C")
)

// WriteGitHub writes each finding as a workflow command, which GitHub Actions shows at its line in a pull request.
func (r *Report) WriteGitHub(w io.Writer) error {
	var commands strings.Builder
	for _, f := range r.Findings {
		properties := "title=" + string(f.Code)
		where := Location(f.Subject)
		if path := pathInRepository(f.File); path != "" {
			properties += fmt.Sprintf(",file=%s,line=%d", propertyEscaper.Replace(Escape(path)), max(f.Line, 1))
			where = f.Object
		}
		text := sentence(where, f)
		if url := HelpURL(f.Code); url != "" {
			text += " (see " + url + ")"
		}
		message := messageEscaper.Replace(Escape(text))
		fmt.Fprintf(&commands, "::%s %s::%s\n", annotationCommands[f.Severity], properties, message)
	}
	fmt.Fprintln(&commands, r.Summary())
	_, err := io.WriteString(w, commands.String())
	return err
}

// sentence gives a finding on one line.
func sentence(where string, f finding.Finding) string {
	return strings.TrimPrefix(where+": ", ": ") + f.Message + ". Fix: " + f.Fix
}
