package report

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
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

// maxAnnotations is how many annotations of one level GitHub shows for a step. It drops the others in silence.
const maxAnnotations = 10

// The runner takes ##[ for the start of a command anywhere in a line. Escape has removed the line ends.
var (
	logEscaper      = strings.NewReplacer("##[", "## [")
	messageEscaper  = strings.NewReplacer("%", "%25", "##[", "## [")
	propertyEscaper = strings.NewReplacer("%", "%25", "##[", "## [", ":", "%3A", ",", "%2C")
)

// WriteGitHub writes the findings as workflow commands, which GitHub Actions shows at their lines in a pull request.
// Where a level has too many, its last annotation counts the rest, and those follow as plain lines of the log.
func (r *Report) WriteGitHub(w io.Writer) error {
	out := bufio.NewWriter(w)
	levelOf := func(f finding.Finding) string { return annotationCommands[f.Severity] }
	worstFirst := slices.SortedStableFunc(slices.Values(r.Findings), CompareUrgency)
	for _, findings := range lists.GroupBy(worstFirst, levelOf) {
		shown := len(findings)
		if shown > maxAnnotations {
			shown = maxAnnotations - 1
		}
		for _, f := range findings[:shown] {
			writeAnnotation(out, f)
		}
		if rest := findings[shown:]; len(rest) > 0 {
			writeOverflow(out, levelOf(rest[0]), rest)
		}
	}
	fmt.Fprintln(out, r.Summary())
	return out.Flush()
}

func writeAnnotation(w io.Writer, f finding.Finding) {
	properties := "title=" + string(f.Code)
	where := Location(f.Subject)
	if path := pathInRepository(f.File); path != "" {
		properties += fmt.Sprintf(",file=%s,line=%d", propertyEscaper.Replace(Escape(path)), max(f.Line, 1))
		where = f.Object
	}
	message := messageEscaper.Replace(Escape(sentenceWithHelp(where, f)))
	fmt.Fprintf(w, "::%s %s::%s\n", annotationCommands[f.Severity], properties, message)
}

// writeOverflow writes one annotation for all those findings, and then a line for each.
func writeOverflow(w io.Writer, level string, findings []finding.Finding) {
	var counts []string
	for _, ofCode := range lists.GroupBy(findings, func(f finding.Finding) codes.Code { return f.Code }) {
		counts = append(counts, fmt.Sprintf("%d %s", len(ofCode), ofCode[0].Code))
	}
	more := Count(len(findings), "more "+level)
	fmt.Fprintf(w, "::%s title=%s::%s follow in this step's log, since GitHub shows only %d: %s\n",
		level, more, more, maxAnnotations, strings.Join(counts, ", "))

	for _, f := range findings {
		// The severity comes first, so that no name can start the line with ::.
		text := logEscaper.Replace(Escape(sentenceWithHelp(Location(f.Subject), f)))
		fmt.Fprintf(w, "%s [%s] %s\n", f.Severity, f.Code, text)
	}
}

func sentenceWithHelp(where string, f finding.Finding) string {
	if url := HelpURL(f.Code); url != "" {
		return sentence(where, f) + " (see " + url + ")"
	}
	return sentence(where, f)
}

// sentence gives a finding on one line.
func sentence(where string, f finding.Finding) string {
	return strings.TrimPrefix(where+": ", ": ") + f.Message + ". Fix: " + f.Fix
}
