// Package notice defines why a Pod is skipped, refused or warned about.
package notice

import (
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// These bound an answer, whatever the Pod holds. Nobody reads that far.
const (
	maxPerCode     = 20
	maxMessagePart = 2 << 10
)

// Notice is one reason or warning, with what to do about it.
type Notice struct {
	Code  codes.Code
	Cause string
	Fix   string
}

// String is the form that users read in kubectl's output and in events.
func (n Notice) String() string {
	return "[" + string(n.Code) + "] " + n.Cause + ". Fix: " + n.Fix
}

// List collects everything that is wrong with a Pod, so that one attempt shows it all.
type List struct {
	Refusals []Notice
	Warnings []Notice
}

// Refuse records a reason not to admit the Pod.
func (l *List) Refuse(notice Notice) {
	l.Refusals = appendBounded(l.Refusals, notice)
}

// Warn records something that will run, but probably not as its author expects.
func (l *List) Warn(notice Notice) {
	l.Warnings = appendBounded(l.Warnings, notice)
}

// Refused reports whether there is any reason not to admit the Pod.
func (l *List) Refused() bool {
	return len(l.Refusals) > 0
}

func appendBounded(notices []Notice, notice Notice) []Notice {
	sameCode := 0
	for i := range notices {
		if notices[i].Code == notice.Code {
			sameCode++
		}
	}
	if sameCode >= maxPerCode {
		return notices
	}
	notice.Cause = Truncate(notice.Cause, maxMessagePart)
	notice.Fix = Truncate(notice.Fix, maxMessagePart)
	return append(notices, notice)
}

// Truncate shortens text from a request to the limit in bytes, and marks the cut.
func Truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	// The cut may have split a character.
	return strings.ToValidUTF8(text[:limit], "") + "..."
}
