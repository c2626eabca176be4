// Package checks runs checks, and has what those of several subjects share. Each check is a pure function
// in a file of its own, in the package below this one that has its subject.
package checks

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Check is one line of the checklist.
type Check struct {
	// Name identifies the check in JSON, and never changes.
	Name string
	// Title names what is checked. It claims nothing, because it is also printed beside a failure.
	Title string

	// Needs are the sources without which the check is reported as skipped.
	Needs []cluster.Source
	// AlsoReads are the sources without which the check still runs, and cannot pass.
	AlsoReads []cluster.Source
	// Applies reports whether the check belongs in the checklist at all. If it is nil, the check always does.
	Applies func(*cluster.Snapshot) bool
	// WhyNoEvidence says why finding nothing is not a pass, or returns "".
	// It is nil for a check whose sources are evidence in themselves.
	WhyNoEvidence func(*Input) string
	// Run returns the findings. It is called only if the check applies and all that it needs was read.
	Run func(*Input) finding.List
}

// Group is a list of checks under one heading.
type Group struct {
	Name   string
	Checks []Check
}

// Input is the snapshot and the options, with what several checks derive from them.
type Input struct {
	*agents.Fleet
	// WarnWithin is how close to its expiry a certificate draws a warning.
	WarnWithin time.Duration

	results map[string]any
}

// NewInput is for a caller that needs the findings of a part of a check.
func NewInput(fleet *agents.Fleet, warnWithin time.Duration) *Input {
	return &Input{Fleet: fleet, WarnWithin: warnWithin, results: map[string]any{}}
}

// Once computes what several checks derive from the input only once, and keeps it under that name.
func Once[T any](in *Input, name string, compute func(*Input) T) T {
	if _, isKnown := in.results[name]; !isKnown {
		in.results[name] = compute(in)
	}
	return in.results[name].(T)
}

// Run returns one section for each check that applies.
func Run(fleet *agents.Fleet, warnWithin time.Duration, groups []Group) []finding.Section {
	in := NewInput(fleet, warnWithin)
	var sections []finding.Section
	for _, group := range groups {
		for _, check := range group.Checks {
			if check.Applies != nil && !check.Applies(in.Snapshot) {
				continue
			}
			section := finding.Section{
				Name:     check.Name,
				Group:    group.Name,
				Title:    check.Title,
				Findings: check.RunOrSkip(in),
			}
			if len(section.Findings) == 0 && check.WhyNoEvidence != nil {
				section.NoEvidence = check.WhyNoEvidence(in)
			}
			sections = append(sections, section)
		}
	}
	return sections
}

// RunOrSkip returns the check's findings, or one finding for the first of its needs that is unread.
func (c Check) RunOrSkip(in *Input) finding.List {
	for _, source := range c.Needs {
		if c.misses(in, source) {
			return finding.List{in.Skipped(source)}
		}
	}

	found := slices.Clone(c.Run(in))
	for _, source := range c.AlsoReads {
		if c.misses(in, source) {
			found.Add(in.Skipped(source))
		}
	}
	return found
}

// IsUnread reports whether the source is missing or incomplete.
func (in *Input) IsUnread(source cluster.Source) bool {
	return in.Unread[source] != nil
}

// predictionSources serve a check of agents only to predict what injection does to them.
var predictionSources = []cluster.Source{
	cluster.SourceInstalls,
	cluster.SourceServerConfig,
	cluster.SourceConfigurations,
	cluster.SourceNamespaces,
	cluster.SourceRuntimes,
}

// misses reports whether the source is unread, unless the check observes real Pods in its place.
func (c Check) misses(in *Input, source cluster.Source) bool {
	observes := in.ConfigIsUnknown && slices.Contains(c.Needs, cluster.SourceServerConfig)
	return in.IsUnread(source) && (!observes || !slices.Contains(predictionSources, source))
}

// CoversInstall is false for an app team that checks its namespace, and may not read the install.
func CoversInstall(s *cluster.Snapshot) bool {
	return s.MayBeInstalled() && !s.ConfigIsUnknown
}

// IsLive is the Applies of a check that needs a cluster.
func IsLive(s *cluster.Snapshot) bool {
	return s.Live
}

// ServerHasOurVersion reports whether the install's server runs the same engine as this plugin.
func (in *Input) ServerHasOurVersion() bool {
	return in.Install.Version == in.Version
}

// IsOlderThan reports whether a Kubernetes version is before 1.MINOR. One that cannot be parsed is not.
func IsOlderThan(kubernetesVersion string, minor uint) bool {
	parsed, err := version.ParseGeneric(kubernetesVersion)
	return err == nil && parsed.LessThan(version.MajorMinor(1, minor))
}

// UnlessFound returns the reason if there was nothing to look at.
func UnlessFound(found bool, reason string) string {
	if found {
		return ""
	}
	return reason
}

// ExtensionSources are what a check of every server reads, besides the webhook configurations.
var ExtensionSources = []cluster.Source{cluster.SourceConversions, cluster.SourceAPIServices}

// AgentSources are the sources that a check needs in order to call in.agents.
var AgentSources = []cluster.Source{
	cluster.SourceInstalls,
	cluster.SourceServerConfig,
	cluster.SourceNamespaces,
	cluster.SourceAgents,
	cluster.SourceRuntimes,
}

// AgentsWithSidecars returns the agents whose next Pod would have AuthBridge sidecars.
func (in *Input) AgentsWithSidecars() []*agents.Agent {
	return lists.Filter(in.WithExamples(), func(a *agents.Agent) bool {
		return a.Match.Answer != webhooks.No && len(a.Status.Sidecars) > 0
	})
}

// Affected are the agents that share one fault, so that the fault is reported once.
type Affected []*agents.Agent

// Severity is only Warning if all the agents are synthetic, because nothing is broken yet.
func (affected Affected) Severity() finding.Severity {
	for _, a := range affected {
		if !a.IsExample {
			return finding.Error
		}
	}
	return finding.Warning
}

// Subjects leaves out the examples.
func (affected Affected) Subjects() []finding.Subject {
	var subjects []finding.Subject
	for _, a := range affected {
		if !a.IsExample {
			subjects = append(subjects, a.Subject())
		}
	}
	return subjects
}

// String names the agents for a message.
func (affected Affected) String() string {
	var names []string
	for _, a := range affected {
		if !a.IsExample {
			names = append(names, a.String())
		}
	}
	if len(names) == 0 {
		return "future agents"
	}
	return lists.Summarize(names)
}

// UnobservedAgents keeps a check from passing while it knows nothing of some agent's sidecars.
func (in *Input) UnobservedAgents() finding.List {
	unobserved := Affected(lists.Filter(in.WithExamples(), func(a *agents.Agent) bool { return a.IsUnobserved }))
	if len(unobserved) == 0 {
		return nil
	}
	f := NotChecked(unobserved[0].Subject(),
		"its sidecars are not known: it has no Pod, no dry run of it passed, "+
			"and the server's configuration could not be read",
		"get its Pods created, or run this as a user who may create Pods or read the install")
	return finding.List{f.WithAffected(unobserved.Subjects())}
}

// NoSidecars is the WhyNoEvidence of a check of the sidecars.
func NoSidecars(in *Input) string {
	return UnlessFound(len(in.AgentsWithSidecars()) > 0, "no agent gets sidecars")
}

// ReleaseSubject names the install in a finding.
func ReleaseSubject(in *Input) finding.Subject {
	return finding.About("release", in.Install.Namespace, in.Install.Name)
}

// NamespaceSubject names a Namespace in a finding.
func NamespaceSubject(name string) finding.Subject {
	return finding.About("Namespace", "", name)
}

// NotChecked returns the finding for something that could not be looked at.
func NotChecked(subject finding.Subject, cause, fix string) finding.Finding {
	return finding.New(codes.NotChecked, subject, cause).WithFix(fix)
}

// ToJSON is for the patch in a command. Only API types, text and maps are passed, which always encode.
func ToJSON(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// NestedPatch returns a merge patch that sets the field at that path.
func NestedPatch(value any, path ...string) string {
	for _, key := range slices.Backward(path) {
		value = map[string]any{key: value}
	}
	return ToJSON(value)
}

// TimeLayout is for a time in a message.
const TimeLayout = "2006-01-02 15:04 MST"
