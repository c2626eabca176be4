package agents

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
)

// Grade says how well a workload is protected.
type Grade string

const (
	// Full means that every declared port of the app needs a token for this agent, except on public paths.
	Full Grade = "full"
	// Partial means that the proxy is there, with a hole.
	Partial Grade = "partial"
	// Unknown means that too little could be read, or that the sidecars are retired ones. It meets no requirement.
	Unknown Grade = "unknown"
	// None means that no proxy checks its tokens.
	None Grade = "none"
)

// Grades lists the grades, the best first.
var Grades = []Grade{Full, Partial, Unknown, None}

// IsBelow reports whether the grade is worse than the other.
func (g Grade) IsBelow(other Grade) bool {
	return slices.Index(Grades, g) > slices.Index(Grades, other)
}

// Reason is one cause of a grade below Full.
type Reason struct {
	Code codes.Code
	// Cause is the same for every workload, so that a report can give it once.
	Cause string
	Fix   string
	// Detail is what is particular to one workload, such as its ports. It may be empty.
	Detail string

	// grade is the best that a workload with this reason can have.
	grade Grade
	// appPorts are those of the excluded ports in Detail that the app declares.
	appPorts string
}

// ReasonFor returns the reason with that code, in the words of the registry.
func ReasonFor(code codes.Code) Reason {
	entry, _ := codes.Lookup(code)
	return Reason{Code: code, Cause: entry.Protection.Cause, Fix: entry.Protection.Fix, grade: Grade(entry.Protection.Grade)}
}

// reasonForSkip returns the reason of a Pod that is left alone.
func reasonForSkip(skip notice.Notice) Reason {
	if skip.Code == codes.NoProxy {
		return ReasonFor(skip.Code)
	}
	return Reason{Code: skip.Code, Cause: skip.Cause, Fix: cmp.Or(skip.Fix, ReasonFor(codes.AgentExcluded).Fix), grade: None}
}

// String returns the code, with the detail.
func (r Reason) String() string {
	if r.Detail == "" {
		return string(r.Code)
	}
	return string(r.Code) + " (" + r.Detail + ")"
}

// With returns the reason with a detail.
func (r Reason) With(detail string) Reason {
	r.Detail = detail
	return r
}

// isWithin reports whether the hole is part of earlier ones, so that fewer ports or paths are no new hole.
func (r Reason) isWithin(earlier Protection) bool {
	known := earlier.itemsOf(r.Code)
	switch r.Code {
	case codes.PathsOpen:
		if earlier.Has(codes.BypassAll) {
			return true
		}
	case codes.PortUnprotected:
		// A port that the capture cannot cover was just as open while it was excluded.
		known = append(known, earlier.itemsOf(codes.PortExcluded)...)
	}

	for item := range strings.SplitSeq(r.Detail, ", ") {
		// A port that the app starts to declare is a new hole, even in a range that was excluded before.
		isBareExclusion := r.Code == codes.PortExcluded && !slices.Contains(strings.Split(r.appPorts, ", "), item)
		isKnown := slices.Contains(known, item) || isBareExclusion && coversPorts(known, item)
		if !isKnown {
			return false
		}
	}
	return true
}

// coversPorts reports whether the ports and ranges together hold every port of the item.
func coversPorts(known []string, item string) bool {
	wanted, err := parse.PortList(item)
	if err != nil || len(wanted) != 1 {
		return false
	}
	var ranges parse.Ports
	for _, text := range known {
		ports, _ := parse.PortList(text) // This leaves out one such as 53/UDP, whose range is listed too.
		ranges = append(ranges, ports...)
	}
	slices.SortFunc(ranges, func(a, b parse.PortRange) int { return cmp.Compare(a.First, b.First) })

	firstUncovered := int(wanted[0].First)
	for _, ports := range ranges {
		if int(ports.First) <= firstUncovered {
			firstUncovered = max(firstUncovered, int(ports.Last)+1)
		}
	}
	return firstUncovered > int(wanted[0].Last)
}

// Protection is the reasons for which a workload is not fully protected, the gravest first.
type Protection []Reason

// Grade is the worst that any reason allows.
func (p Protection) Grade() Grade {
	if len(p) == 0 {
		return Full
	}
	return p[0].grade
}

// Add returns the protection with more reasons. Each code is kept once.
func (p Protection) Add(reasons ...Reason) Protection {
	all := slices.Clone(p)
	for _, reason := range reasons {
		if !all.Has(reason.Code) {
			all = append(all, reason)
		}
	}
	slices.SortStableFunc(all, func(a, b Reason) int {
		return cmp.Compare(slices.Index(Grades, b.grade), slices.Index(Grades, a.grade))
	})
	return all
}

// Without returns the protection with one hole closed.
func (p Protection) Without(code codes.Code) Protection {
	return slices.DeleteFunc(slices.Clone(p), func(reason Reason) bool { return reason.Code == code })
}

// Has reports whether one of the reasons has that code.
func (p Protection) Has(code codes.Code) bool {
	return slices.ContainsFunc(p, func(reason Reason) bool { return reason.Code == code })
}

// itemsOf returns the ports, paths or audiences in the detail of that reason, or nil if there is no such reason.
func (p Protection) itemsOf(code codes.Code) []string {
	for _, reason := range p {
		if reason.Code == code {
			return strings.Split(reason.Detail, ", ")
		}
	}
	return nil
}

// Codes is never nil, so that JSON shows [].
func (p Protection) Codes() []codes.Code {
	codes := []codes.Code{}
	for _, reason := range p {
		codes = append(codes, reason.Code)
	}
	return codes
}

// LostSince returns the reasons by which this is worse than an earlier protection.
// Within the grade Partial, a new hole counts even if another has been closed.
func (p Protection) LostSince(earlier Protection) Protection {
	if earlier.Grade() == None {
		return nil
	}
	lost := slices.DeleteFunc(slices.Clone(p), func(reason Reason) bool { return reason.isWithin(earlier) })
	if earlier.Has(codes.RetiredSidecars) {
		// The retired proxy had the same excluded ports and open paths, checked no audience, and had more holes than
		// an unproved capture or the proxy-sidecar profile. But it did cover every port.
		notNew := []codes.Code{
			codes.PortExcluded, codes.BypassAll, codes.PathsOpen, codes.AudienceShared,
			codes.PortCaptureUnproved, codes.DottedPathsOpen, codes.KeysNeverRefreshed,
		}
		return slices.DeleteFunc(lost, func(reason Reason) bool { return slices.Contains(notNew, reason.Code) })
	}
	return lost
}

// WithoutToken returns the reasons for which a caller may need no token.
func (p Protection) WithoutToken() Protection {
	needsToken := []codes.Code{codes.PodsRejected, codes.AudienceShared, codes.KeysNeverRefreshed, codes.RulesOutdated, codes.PortCaptureUnproved}
	return slices.DeleteFunc(slices.Clone(p), func(reason Reason) bool { return reason.grade == Unknown || slices.Contains(needsToken, reason.Code) })
}

// admitsMore reports whether one of the reasons is a wider rule, a further audience, or a path that needs no token.
func (p Protection) admitsMore() bool {
	return slices.ContainsFunc([]codes.Code{codes.RulesLoosened, codes.AudienceAdded, codes.PathsOpen, codes.BypassAll}, p.Has)
}

// Reasons lists the reasons on one line.
func (p Protection) Reasons() string {
	var texts []string
	for _, reason := range p {
		texts = append(texts, reason.String())
	}
	return strings.Join(texts, ", ")
}

// String returns the grade, with its reasons.
func (p Protection) String() string {
	if len(p) == 0 {
		return string(Full)
	}
	return string(p.Grade()) + ": " + p.Reasons()
}

// DescribeLoss is for a protection that holds only what a change would lose.
func (p Protection) DescribeLoss() string {
	if p.Grade() == Full {
		return "open to more callers: " + p.Reasons()
	}
	return p.String()
}
