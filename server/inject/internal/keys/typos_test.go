package keys

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/server/inject/internal/notice"
)

func TestWarnAboutTypos(t *testing.T) {
	tests := []struct {
		name        string
		labels      map[string]string
		annotations map[string]string
		// wantFix is empty when there must be no warning.
		wantFix string
	}{
		{name: "a known label", labels: map[string]string{InjectLabel: Enabled}},
		{name: "a known annotation", annotations: map[string]string{Prefix + "native-sidecars": "x"}},
		{name: "a key of another part of Kagenti", labels: map[string]string{Prefix + "framework": "x"}},
		{name: "another prefix", labels: map[string]string{"example.com/inject": "x"}},
		{
			name:        "an annotation that repeats its label",
			labels:      map[string]string{TypeLabel: Agent},
			annotations: map[string]string{TypeLabel: Agent},
		},
		{
			name:    "a label with an unknown value",
			labels:  map[string]string{InjectLabel: "false"},
			wantFix: `use "enabled" or "disabled"`,
		},
		{
			name:    "an annotation written as a label",
			labels:  map[string]string{Prefix + "native-sidecars": "true"},
			wantFix: "move it to the Pod's annotations",
		},
		{
			name:        "a label written as an annotation",
			annotations: map[string]string{InjectLabel: Disabled},
			wantFix:     "move it to the Pod's labels",
		},
		{
			name:        "an annotation of another profile",
			annotations: map[string]string{Prefix + "capture": "x"},
			wantFix:     "remove it",
		},
		{name: "a key of Rossoctl's operator", annotations: map[string]string{RossoctlPrefix + "config-hash": "x"}},
		{
			name:    "a near miss under the other prefix",
			labels:  map[string]string{RossoctlPrefix + "injekt": Disabled},
			wantFix: "rename it to rossoctl.io/inject, or remove it",
		},
		{
			name:    "a near miss",
			labels:  map[string]string{Prefix + "Injekt": Disabled},
			wantFix: "rename it to kagenti.io/inject, or remove it",
		},
		{
			name:        "a far miss that is about injection",
			annotations: map[string]string{Prefix + "please-bypass-everything-at-once": "x"},
			wantFix:     "check its spelling, or remove it",
		},
	}
	known := NewKnown("test", []string{Prefix + "native-sidecars"}, []string{Prefix + "capture"})
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var notices notice.List
			known.WarnAboutTypos(Reader{Labels: test.labels, Annotations: test.annotations, Rossoctl: true}, &notices)
			if test.wantFix == "" {
				assert.Empty(t, notices.Warnings)
			} else if assert.Len(t, notices.Warnings, 1) {
				assert.Equal(t, test.wantFix, notices.Warnings[0].Fix)
			}
		})
	}
}
