// Package problem collects the faults of a configuration file, each with the path of its key.
package problem

import (
	"fmt"
	"strings"
)

// Problem is one fault in a configuration file.
type Problem struct {
	// Path is the dotted key, or empty when the file as a whole is at fault.
	Path    string
	Message string
}

// String is "path: message".
func (p Problem) String() string {
	if p.Path == "" {
		return p.Message
	}
	return p.Path + ": " + p.Message
}

// Problems is every fault of one file.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "; ")
}

// Path is a key in a file, at which problems can be reported.
type Path struct {
	problems *Problems
	dotted   string
}

// Root is the file as a whole. What is reported at or below it is appended to problems.
func Root(problems *Problems) Path {
	return Path{problems: problems}
}

// Child is a key below this one.
func (p Path) Child(key string) Path {
	if p.dotted != "" {
		key = p.dotted + "." + key
	}
	return Path{problems: p.problems, dotted: key}
}

// Index is an item of the list at this key.
func (p Path) Index(i int) Path {
	return Path{problems: p.problems, dotted: fmt.Sprintf("%s[%d]", p.dotted, i)}
}

// String is the dotted key.
func (p Path) String() string {
	return p.dotted
}

// Reportf adds a problem at this key.
func (p Path) Reportf(format string, args ...any) {
	*p.problems = append(*p.problems, Problem{Path: p.dotted, Message: fmt.Sprintf(format, args...)})
}

// ReportError adds the error as a problem at this key, unless it is nil.
func (p Path) ReportError(err error) {
	if err != nil {
		p.Reportf("%v", err)
	}
}

// Validate reports the first complaint that one of Kubernetes' own validators has about the value.
func (p Path) Validate(value string, validator func(string) []string) {
	if complaints := validator(value); len(complaints) > 0 {
		p.Reportf("%.60q is not valid: %s", value, complaints[0])
	}
}
