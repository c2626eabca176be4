// Package finding defines what every command reports.
package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

// Severity grades a finding by how much it can break.
type Severity string

// The severities, most severe first.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
	// Skipped marks something that could not be checked. It is never shown as a pass.
	Skipped Severity = "skipped"
)

// Severities lists every severity, most severe first.
var Severities = []Severity{Error, Warning, Info, Skipped}

// AtLeast reports whether s is as severe as other, or more so.
// No known severity reaches an unknown one, such as the "never" of --fail-on.
func (s Severity) AtLeast(other Severity) bool {
	return s.rank() <= other.rank()
}

// rank is 0 for the most severe level, and -1 for an unknown one.
func (s Severity) rank() int {
	return slices.Index(Severities, s)
}

// Position is a place in a user's file. It is empty for what was read from a cluster.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// StdinFile is the File of what was read from standard input.
const StdinFile = "stdin"

// Place returns FILE:LINE, or as much of that as is known.
func (p Position) Place() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Subject is what a finding is about.
type Subject struct {
	// Object names a Kubernetes object, a webhook or a values key.
	Object string `json:"object"`
	// Kind, Namespace and Name identify the Kubernetes object, if there is one.
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Webhook names one entry of a webhook configuration.
	Webhook string `json:"webhook,omitempty"`
	Position
}

// About returns the subject for an object, as KIND NAMESPACE/NAME or KIND NAME.
func About(kind, namespace, name string) Subject {
	object := kind + " " + name
	if namespace != "" {
		object = kind + " " + namespace + "/" + name
	}
	return Subject{Object: object, Kind: kind, Namespace: namespace, Name: name}
}

// Finding is one problem, with its fix.
type Finding struct {
	Code     codes.Code `json:"code"`
	Severity Severity   `json:"severity"`
	Subject
	// Message gives the cause.
	Message string `json:"message"`
	// Fix says what to do. If there is a Command, it ends in ": " and that command. WithRemedy sets both.
	Fix     string `json:"fix"`
	Command string `json:"command,omitempty"`
	// Culprit is the object that causes the problem, when that is not the subject.
	Culprit Subject `json:"culprit,omitzero"`
	// Affected lists every object that the cause reaches. It is empty when that is only the subject.
	Affected []Subject `json:"affected,omitempty"`
	// Doubt is set only for the code not-checked.
	Doubt Doubt `json:"-"`
	// Unchecked is the text that was not checked, where a comparison cannot tell from the message whether it has changed.
	Unchecked string `json:"-"`
}

// Doubt says whether something that was not checked could hide a loss of protection from a comparison.
type Doubt int

const (
	// NoDoubt is for what concerns neither an agent nor the chart's values.
	NoDoubt Doubt = iota
	// DoubtIfChanged is for what hides nothing while it is the same on both sides, such as a pinned revision.
	DoubtIfChanged
	// InDoubt is for what may hide any change.
	InDoubt
)

// NotChecked returns a finding with that code.
func NotChecked(subject Subject, doubt Doubt, cause, fix string) Finding {
	f := New(codes.NotChecked, subject, cause).WithFix(fix)
	f.Doubt = doubt
	return f
}

// New returns a finding with the severity that is usual for its code. Every finding needs a fix too.
func New(code codes.Code, subject Subject, message string) Finding {
	f := Finding{Code: code, Subject: subject, Message: message}
	if entry, _ := codes.Lookup(code); len(entry.Severities) > 0 {
		f.Severity = Severity(entry.Severities[0])
	}
	return f
}

// WithSeverity returns the finding with another of its code's severities.
func (f Finding) WithSeverity(severity Severity) Finding {
	f.Severity = severity
	return f
}

// WithCulprit returns the finding with that object as its cause.
func (f Finding) WithCulprit(culprit Subject) Finding {
	f.Culprit = culprit
	return f
}

// WithAffected returns the finding with those objects as the affected ones, sorted and without repeats.
func (f Finding) WithAffected(objects []Subject) Finding {
	sorted := slices.SortedFunc(slices.Values(objects), compareSubjects)
	f.Affected = slices.Compact(sorted)
	if len(f.Affected) == 1 && f.Affected[0] == f.Subject {
		f.Affected = nil
	}
	return f
}

// Concerns reports whether the object is the finding's subject or its culprit, or is affected.
func (f Finding) Concerns(object Subject) bool {
	return f.Subject == object || f.Culprit == object || slices.Contains(f.Affected, object)
}

// Equal reports whether two findings say the same, as when several checks meet one cause.
func (f Finding) Equal(other Finding) bool {
	return compare(f, other) == 0
}

// List collects findings.
type List []Finding

// Add appends findings.
func (l *List) Add(findings ...Finding) {
	*l = append(*l, findings...)
}

// FromResult returns the engine's refusals as errors, and its warnings as warnings.
// The reason for a skip is not a problem, so it is left out.
func FromResult(result inject.Result, subject Subject) List {
	var findings List
	if result.Outcome == inject.Refused {
		findings.addNotices(result.Reasons, Error, subject)
	}
	findings.addNotices(result.Warnings, Warning, subject)
	return findings
}

func (l *List) addNotices(notices []notice.Notice, severity Severity, subject Subject) {
	for _, notice := range notices {
		l.Add(New(notice.Code, subject, notice.Cause).WithSeverity(severity).WithFix(notice.Fix))
	}
}

// Has reports whether any finding is at least that severe.
func (l List) Has(severity Severity) bool {
	return slices.ContainsFunc(l, func(f Finding) bool {
		return f.Severity.AtLeast(severity)
	})
}

// Without returns the findings that have none of the codes.
func (l List) Without(codes []codes.Code) List {
	return slices.DeleteFunc(slices.Clone(l), func(f Finding) bool {
		return slices.Contains(codes, f.Code)
	})
}

// Merged returns the first finding of each group, with the subjects of the whole group as the affected objects.
func (l List) Merged(groupOf func(Finding) string) List {
	var merged List
	for _, group := range lists.GroupBy(l, groupOf) {
		var subjects []Subject
		for _, f := range group {
			subjects = append(subjects, f.Subject)
		}
		merged.Add(group[0].WithAffected(subjects))
	}
	return merged
}

// Only returns the findings that have that code.
func (l List) Only(wanted ...codes.Code) List {
	return lists.Filter(l, func(f Finding) bool { return slices.Contains(wanted, f.Code) })
}

// Sorted returns the findings without duplicates: by severity, and then by position or with causes first.
func (l List) Sorted() List {
	sorted := slices.SortedFunc(slices.Values(l), compare)
	return slices.CompactFunc(sorted, Finding.Equal)
}

func compare(a, b Finding) int {
	return cmp.Or(
		cmp.Compare(a.Severity.rank(), b.Severity.rank()),
		cmp.Compare(a.File, b.File),
		cmp.Compare(a.stage(), b.stage()),
		compareSubjects(a.Subject, b.Subject),
		cmp.Compare(a.Code, b.Code),
		cmp.Compare(a.Message, b.Message),
		cmp.Compare(a.Fix, b.Fix),
	)
}

func compareSubjects(a, b Subject) int {
	return cmp.Or(
		cmp.Compare(a.File, b.File),
		cmp.Compare(a.Line, b.Line),
		cmp.Compare(a.Object, b.Object),
	)
}

// Unread returns the finding for something that could not be read from a cluster.
func Unread[Source ~string](source Source, err error) Finding {
	fix := "remove that cause, and run this again"
	if apierrors.IsForbidden(err) {
		fix = "run this as a user who has that permission"
	}
	return New(codes.NotChecked, Subject{Object: string(source)}, "could not be read: "+err.Error()).WithFix(fix)
}

// Remedy is a fix in words, and the command that carries it out if there is one.
type Remedy struct {
	Advice string
	// Command is a line for a POSIX shell. Build it with Command or Kubectl.
	Command string
}

// Command returns a command line in which each word is quoted, so that a name from a cluster stays a name.
func Command(words ...string) string {
	return shellescape.QuoteCommand(words)
}

// Kubectl returns a kubectl command line. The namespace is empty for an object that has none.
func Kubectl(namespace string, args ...string) string {
	if namespace == "" {
		return "kubectl " + Command(args...)
	}
	return Command("kubectl", "-n", namespace) + " " + Command(args...)
}

// WithFix returns the finding with a fix that has no command.
func (f Finding) WithFix(advice string) Finding {
	return f.WithRemedy(Remedy{Advice: advice})
}

// WithRemedy returns the finding with that fix.
func (f Finding) WithRemedy(remedy Remedy) Finding {
	f.Fix = remedy.Advice
	f.Command = remedy.Command
	if remedy.Command != "" {
		f.Fix += ": " + remedy.Command
	}
	return f
}

// Remedy returns the two parts of the finding's fix.
func (f Finding) Remedy() Remedy {
	if f.Command == "" {
		return Remedy{Advice: f.Fix}
	}
	return Remedy{Advice: strings.TrimSuffix(f.Fix, ": "+f.Command), Command: f.Command}
}

// ReapplyChart is the fix for one of the chart's objects that was changed or deleted by hand.
const ReapplyChart = "sync the chart again, or run helm upgrade with the same values (on Helm 4, add --force-conflicts)"

// stage orders the findings of one severity, so that a reader meets the cause of an outage first.
type stage int

const (
	// serverIsDown comes first, because a server that is gone also fails every check of its certificate.
	serverIsDown stage = iota
	cause
	// symptom is a failure that was seen, and whose cause may be another finding.
	symptom
	// risk breaks nothing yet.
	risk
)

// stage is the same for all findings in a file, where nothing is down yet and the order of the lines helps more.
func (f Finding) stage() stage {
	if f.File != "" {
		return cause
	}
	return stageOf(f.Code)
}

// stageOf takes a code without a stage in the registry for a cause.
func stageOf(code codes.Code) stage {
	switch entry, _ := codes.Lookup(code); entry.Stage {
	case "server-down":
		return serverIsDown
	case "symptom":
		return symptom
	case "risk":
		return risk
	default:
		return cause
	}
}

// IsOutage reports whether the finding is an error about something that is broken now, and not about a risk.
func (f Finding) IsOutage() bool {
	return f.Severity == Error && stageOf(f.Code) != risk
}
