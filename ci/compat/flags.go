package compat

import (
	"regexp"
	"strings"
)

var (
	// serverFlag matches the two lines that the standard flag package prints for a flag.
	serverFlag = regexp.MustCompile(`(?m)^  -(?P<name>[\w-]+)(?: (?P<argument>\S+))?\n    \t(?P<usage>.*)$`)
	// pluginFlag matches the line that Cobra prints for a flag.
	pluginFlag = regexp.MustCompile(
		`(?m)^  (?:-(?P<shorthand>\w), |    )--(?P<name>[\w-]+)(?: (?P<argument>\S+))?  +(?P<usage>.*)$`)

	defaultInUsage = regexp.MustCompile(`\(default (.*)\)$`)
)

// flagInventory lists the flags in a command's help, with their shorthands, defaults and choices.
// The pattern is serverFlag or pluginFlag.
func flagInventory(command, help string, pattern *regexp.Regexp) inventory {
	flags := inventory{command: ""}
	for _, match := range pattern.FindAllStringSubmatch(help, -1) {
		groups := map[string]string{}
		for i, name := range pattern.SubexpNames() {
			groups[name] = match[i]
		}

		flag := "--" + groups["name"]
		flags[command+" "+flag] = describeFlag(groups["argument"], groups["usage"])
		if groups["shorthand"] != "" {
			flags[command+" -"+groups["shorthand"]] = flag
		}
		if strings.Contains(groups["argument"], "|") {
			for choice := range strings.SplitSeq(groups["argument"], "|") {
				flags[command+" "+flag+"="+choice] = ""
			}
		}
	}
	return flags
}

// describeFlag leaves out the wording of the help, which may change.
func describeFlag(argument, usage string) string {
	description := "takes a value"
	if argument == "" {
		description = "boolean"
	}
	if match := defaultInUsage.FindStringSubmatch(usage); match != nil {
		description += ", default " + match[1]
	}
	return description
}

// subcommands returns the names in the "Available Commands" section of Cobra's help.
func subcommands(help string) []string {
	_, section, _ := strings.Cut(help, "Available Commands:\n")
	var names []string
	for line := range strings.Lines(section) {
		words := strings.Fields(line)
		if len(words) == 0 {
			break
		}
		names = append(names, words[0])
	}
	return names
}
