package checks

import (
	"encoding/json"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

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
