package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/typos"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// addValuesFlags adds Helm's -f and --set flags, and those that say which chart the values are for.
func addValuesFlags(cmd *cobra.Command, options *values.Options) {
	flags := cmd.Flags()
	flags.StringSliceVarP(&options.ValueFiles, "values", "f", nil,
		"a `FILE` of values, or a file or folder with a HelmRelease or an Application; - is standard input")
	flags.StringArrayVar(&options.Values, "set", nil, "set `KEY=VALUE`, as in Helm")
	flags.StringArrayVar(&options.StringValues, "set-string", nil, "set `KEY=TEXT`, always as a string")
	flags.StringArrayVar(&options.JSONValues, "set-json", nil, "set `KEY=JSON`, as in Helm")
	flags.StringArrayVar(&options.FileValues, "set-file", nil, "set `KEY=FILE` to the file's content")
	flags.StringArrayVar(&options.LiteralValues, "set-literal", nil, "set `KEY=TEXT`, with no escapes")
	flags.StringVar(&options.ChartPath, "chart", "", "use the chart at this `PATH`, not the one built into the plugin")
	flags.StringVar(&options.From, "values-from", "",
		"of several HelmReleases or Applications, take the one with this `NAME`, or the one that this folder applies")
	flags.StringVar(&options.Key, "values-key", "", "take the values under this dotted `KEY`, as in an umbrella chart")
}

// completeFlag makes the shell offer a fixed set of values for a flag.
func completeFlag(cmd *cobra.Command, name string, choices []string) {
	complete := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

// enumFlag is a flag that takes one of a few words.
type enumFlag struct {
	value   string
	choices []string
}

// newEnumFlag returns a flag whose default is its first choice.
func newEnumFlag(choices ...string) *enumFlag {
	return &enumFlag{value: choices[0], choices: choices}
}

func (f *enumFlag) String() string { return f.value }
func (f *enumFlag) Type() string   { return strings.Join(f.choices, "|") }

func (f *enumFlag) Set(value string) error {
	if !slices.Contains(f.choices, value) {
		return errors.New("use one of " + strings.Join(f.choices, ", "))
	}
	f.value = value
	return nil
}

// codesFlag is a flag that collects finding codes.
type codesFlag []codes.Code

func (f *codesFlag) String() string { return "" }
func (f *codesFlag) Type() string   { return "CODE" }

// Set adds a comma-separated list of codes. An unknown code is an error, because it would silently match nothing.
func (f *codesFlag) Set(value string) error {
	known := knownCodes()
	for code := range strings.SplitSeq(value, ",") {
		code = strings.TrimSpace(code)
		if !slices.Contains(known, code) {
			return unknownCodeError(code, known)
		}
		*f = append(*f, codes.Code(code))
	}
	return nil
}

func unknownCodeError(code string, known []string) error {
	nearest := typos.Suggest(code, known)
	if nearest == "" {
		return errors.New("no such code; each finding shows its own in brackets")
	}
	return fmt.Errorf("no such code; the nearest is %s", nearest)
}

// knownCodes returns the codes of the plugin and of the webhook, sorted.
func knownCodes() []string {
	known := sets.New("no-sidecars") // The name that no-proxy had as a skip in 0.2.0.
	for _, entry := range codes.All() {
		if entry.IsReportedBy(codes.ByPlugin) || codes.IsFromWebhook(entry.Code) {
			known.Insert(string(entry.Code))
		}
	}
	return sets.List(known)
}

const day = 24 * time.Hour

// daysFlag is a duration flag that also takes a number of days, as in "30d" or "30".
type daysFlag time.Duration

func (f *daysFlag) String() string { return fmt.Sprintf("%dd", int(time.Duration(*f)/day)) }
func (f *daysFlag) Type() string   { return "duration" }

func (f *daysFlag) Set(value string) error {
	// Sixteen bits keep the number of days within what a Duration can hold.
	days, err := strconv.ParseUint(strings.TrimSuffix(value, "d"), 10, 16)
	if err == nil {
		*f = daysFlag(time.Duration(days) * day)
		return nil
	}
	duration, err := time.ParseDuration(value)
	if err != nil || duration < 0 {
		return errors.New("write it like 30d or 12h")
	}
	*f = daysFlag(duration)
	return nil
}
