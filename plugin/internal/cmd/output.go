package cmd

import (
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// The values of --output.
const (
	formatText     = "text"
	formatJSON     = "json"
	formatYAML     = "yaml"
	formatMarkdown = "markdown"
	formatSARIF    = "sarif"
	formatGitHub   = "github"
)

// reportFormats are the formats of the commands that print a report.
var reportFormats = []string{formatText, formatJSON, formatSARIF, formatGitHub}

// addFormatFlag adds --output, whose default is the first format.
func addFormatFlag(cmd *cobra.Command, formats ...string) *enumFlag {
	format := newEnumFlag(formats...)
	cmd.Flags().VarP(format, "output", "o", "the output format")
	completeFlag(cmd, "output", formats)
	return format
}

// outputOptions say how to print findings, and which of them fail the command.
type outputOptions struct {
	format *enumFlag
	failOn *enumFlag
	ignore codesFlag
}

func (o *outputOptions) addFlags(cmd *cobra.Command, formats ...string) {
	o.format = addFormatFlag(cmd, formats...)

	o.failOn = newEnumFlag("error", "warning", "info", "skipped", "never")
	cmd.Flags().Var(o.failOn, "fail-on", "exit 1 on a finding of this severity or worse")
	completeFlag(cmd, "fail-on", o.failOn.choices)

	cmd.Flags().Var(&o.ignore, "ignore", "leave out findings with this code; repeat the flag, or use commas")
	completeFlag(cmd, "ignore", knownCodes())
}

// newReport returns a report of the findings that are not ignored.
func (o *outputOptions) newReport(findings finding.List) *report.Report {
	return report.New([]finding.Section{{Findings: findings}}, o.ignore)
}

// threshold is the severity of --fail-on. "never" is not a severity, so no finding reaches it.
func (o *outputOptions) threshold() finding.Severity {
	return finding.Severity(o.failOn.value)
}

// exitError returns the exitCode that the findings call for, or nil if the command succeeds.
func (o *outputOptions) exitError(findings finding.List) error {
	for _, f := range findings {
		if f.Code == codes.UnreadableInput {
			return exitCannotRun
		}
	}
	if findings.Has(o.threshold()) {
		return exitFindings
	}
	return nil
}

// page is all that a command prints. Its fields are the JSON output.
type page interface {
	WriteText(report.Printer) error
}

// markdownPage is that of a command which offers that format.
type markdownPage interface {
	WriteMarkdown(io.Writer) error
}

// write prints the page in the chosen format. SARIF and GitHub's format have only its findings.
func (a *app) write(p page, findings *report.Report, output *outputOptions) error {
	switch output.format.value {
	case formatJSON:
		return report.WriteJSON(a.stdout, p)
	case formatMarkdown:
		return p.(markdownPage).WriteMarkdown(a.stdout)
	case formatSARIF:
		return findings.WriteSARIF(a.stdout, a.version)
	case formatGitHub:
		return findings.WriteGitHub(a.stdout)
	default:
		return p.WriteText(a.printer())
	}
}

// printToStderr prints the findings of at least a severity, for a command whose standard output holds something else.
func (a *app) printToStderr(findings finding.List, atLeast finding.Severity) error {
	p := a.printerFor(a.stderr)
	for _, f := range findings {
		if f.Severity.AtLeast(atLeast) {
			p.Finding("", f)
		}
	}
	return p.Flush()
}

// printer returns a Printer for standard output.
func (a *app) printer() report.Printer {
	return a.printerFor(a.stdout)
}

func (a *app) printerFor(stream io.Writer) report.Printer {
	return report.NewPrinter(stream, report.Terminal{Colour: a.usesColour(stream), Width: widthOf(stream)})
}

// usesColour follows Helm's --color, and by default uses colour on a terminal.
func (a *app) usesColour(stream io.Writer) bool {
	if a.colour == "never" || os.Getenv("NO_COLOR") != "" {
		return false
	}
	return a.colour == "always" || isTerminal(stream) && os.Getenv("TERM") != "dumb"
}

// widthOf returns COLUMNS, or else the terminal's width. It is 0 for a pipe, where a script may look for whole lines.
func widthOf(stream io.Writer) int {
	columns, err := strconv.ParseUint(os.Getenv("COLUMNS"), 10, 16)
	if err == nil {
		return int(columns)
	}
	file, ok := stream.(*os.File)
	if !ok {
		return 0
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return width
}

// isTerminal takes a reader or a writer.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// say writes a sentence to standard error at once.
func (a *app) say(label, text string) {
	p := a.printerFor(a.stderr)
	p.Labelled(report.Plain, label, text)
	_ = p.Flush() // There is nowhere else to report that.
}
