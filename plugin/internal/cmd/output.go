package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/typos"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	options []string
}

func addChoice(c *cobra.Command, name, short, usage string, options ...string) *choice {
	flag := &choice{options[0], options}
	c.Flags().VarP(flag, name, short, usage)
	cobra.CheckErr(c.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(options, cobra.ShellCompDirectiveNoFileComp)))
	return flag
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.options, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.options, value) {
		return errors.New("use one of " + strings.Join(c.options, ", "))
	}
	c.value = value
	return nil
}

// codeList is --ignore. A misspelt code would ignore nothing, so it is an error.
type codeList []finding.Code

func knownCodes() (names []string) {
	for _, code := range finding.Codes {
		names = append(names, string(code))
	}
	for _, code := range inject.Codes() {
		names = append(names, string(code))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (l *codeList) String() string { return "" }
func (l *codeList) Type() string   { return "CODE" }

func (l *codeList) Set(value string) error {
	for code := range strings.SplitSeq(value, ",") {
		if code = strings.TrimSpace(code); slices.Contains(knownCodes(), code) {
			*l = append(*l, finding.Code(code))
		} else if nearest := typos.Suggest(code, knownCodes()); nearest != "" {
			return fmt.Errorf("no such code; the nearest is %s", nearest)
		} else {
			return errors.New("no such code; each finding shows its own in brackets")
		}
	}
	return nil
}

// output is the flags that say how to print findings, and which of them fail the command.
type output struct {
	format, failOn *choice
	ignore         codeList
}

func addOutput(c *cobra.Command, formats ...string) *output {
	o := &output{
		format: addChoice(c, "output", "o", "the format", formats...),
		failOn: addChoice(c, "fail-on", "", "exit 1 on a finding at least this grave", "error", "warning", "info", "skipped", "never"),
	}
	c.Flags().Var(&o.ignore, "ignore", "leave out findings with this code; repeat it, or use commas")
	cobra.CheckErr(c.RegisterFlagCompletionFunc("ignore", cobra.FixedCompletions(knownCodes(), cobra.ShellCompDirectiveNoFileComp)))
	return o
}

var reportFormats = []string{"text", "json", "sarif"}

// finish prints the report, with the input's problems ahead of the sections.
func (a *app) finish(o *output, r *report.Report, problems finding.List, sections []finding.Section) (err error) {
	if len(problems) > 0 {
		sections = slices.Insert(sections, 0, finding.Section{Group: "Input", Title: "every object can be read", Findings: problems})
	}
	r.Add(sections, o.ignore)
	switch o.format.value {
	case "json":
		err = report.WriteJSON(a.stdout, r)
	case "sarif":
		err = r.WriteSARIF(a.stdout, a.version)
	default:
		err = r.WriteText(a.printer())
	}
	if err != nil {
		return err
	}
	return o.verdict(r.Findings)
}

func (o *output) verdict(findings finding.List) error {
	switch {
	case slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == finding.UnreadableInput }):
		return exitCannotRun
	case findings.Has(finding.Severity(o.failOn.value)):
		return exitFindings
	}
	return nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
