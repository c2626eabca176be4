package checks

import (
	"encoding/json"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// releaseSubject names the install in a finding.
func releaseSubject(in *input) finding.Subject {
	return finding.About("release", in.Install.Namespace, in.Install.Name)
}

func namespaceSubject(name string) finding.Subject {
	return finding.About("Namespace", "", name)
}

// notChecked returns the finding for something that could not be looked at.
func notChecked(subject finding.Subject, cause, fix string) finding.Finding {
	return finding.Finding{
		Code:     codes.NotChecked,
		Severity: finding.Skipped,
		Subject:  subject,
		Message:  cause,
		Fix:      fix,
	}
}

// toJSON is for the patch in a command. Only API types, text and maps are passed, which always encode.
func toJSON(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// nestedPatch returns a merge patch that sets the field at that path.
func nestedPatch(value any, path ...string) string {
	for _, key := range slices.Backward(path) {
		value = map[string]any{key: value}
	}
	return toJSON(value)
}
