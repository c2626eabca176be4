package settings

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

func TestWarnAboutTypos(t *testing.T) {
	tests := []struct {
		name        string
		labels      map[string]string
		annotations map[string]string
		// wantFix is empty when there must be no warning.
		wantFix string
	}{
		{name: "a known label", labels: map[string]string{names.InjectLabel: names.Enabled}},
		{name: "a known annotation", annotations: map[string]string{names.Prefix + "native-sidecars": "x"}},
		{name: "a key of another part of Kagenti", labels: map[string]string{names.Prefix + "framework": "x"}},
		{name: "another prefix", labels: map[string]string{"example.com/inject": "x"}},
		{
			name:        "an annotation that repeats its label",
			labels:      map[string]string{names.TypeLabel: names.Agent},
			annotations: map[string]string{names.TypeLabel: names.Agent},
		},
		{
			name:    "a label with an unknown value",
			labels:  map[string]string{names.InjectLabel: "false"},
			wantFix: `use "enabled" or "disabled"`,
		},
		{
			name:    "an annotation written as a label",
			labels:  map[string]string{names.Prefix + "native-sidecars": "true"},
			wantFix: "move it to the Pod's annotations",
		},
		{
			name:        "a label written as an annotation",
			annotations: map[string]string{names.InjectLabel: names.Disabled},
			wantFix:     "move it to the Pod's labels",
		},
		{name: "a key of Rossoctl's operator", annotations: map[string]string{names.RossoctlPrefix + "config-hash": "x"}},
		{
			name:    "a near miss under the other prefix",
			labels:  map[string]string{names.RossoctlPrefix + "injekt": names.Disabled},
			wantFix: "rename it to rossoctl.io/inject, or remove it",
		},
		{
			name:    "a near miss",
			labels:  map[string]string{names.Prefix + "Injekt": names.Disabled},
			wantFix: "rename it to kagenti.io/inject, or remove it",
		},
		{
			name:        "a far miss that is about injection",
			annotations: map[string]string{names.Prefix + "please-bypass-everything-at-once": "x"},
			wantFix:     "check its spelling, or remove it",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var notices notice.List
			WarnAboutTypos(Keys{Labels: test.labels, Annotations: test.annotations, Rossoctl: true}, &notices)
			if test.wantFix == "" {
				assert.Empty(t, notices.Warnings)
			} else if assert.Len(t, notices.Warnings, 1) {
				assert.Equal(t, test.wantFix, notices.Warnings[0].Fix)
			}
		})
	}
}

func warningsAbout(pod Keys) []notice.Notice {
	var notices notice.List
	WarnAboutTypos(pod, &notices)
	return notices.Warnings
}

func TestNearMissesUnderBothPrefixes(t *testing.T) {
	nearMisses := map[string]string{
		"PROJECT.io.inject":             "inject",
		"PROJECT.io_inject":             "inject",
		"PROJECT-io-inject":             "inject",
		"PROJECT/inject":                "inject",
		"PROJECT.com/Inject":            "inject",
		"PROJECTs.io/inject":            "inject",
		"sidecar.PROJECT.io/inject":     "inject",
		"PROJECT.io.injekt":             "inject",
		"PROJECT.io/sprie":              "spire",
		"PROJECT.io.envoy.proxy.inject": "envoy-proxy-inject",
		"PROJECT_IO_ENVOY_PROXY_INJECT": "envoy-proxy-inject",
	}
	for _, project := range []string{"kagenti", "rossoctl"} {
		for pattern, name := range nearMisses {
			key := strings.Replace(pattern, "PROJECT", project, 1)
			t.Run(key, func(t *testing.T) {
				want := notice.Notice{
					Code:  codes.UnknownKey,
					Cause: `label "` + key + `" is unknown and has no effect`,
					Fix:   "rename it to " + project + ".io/" + name + ", or remove it",
				}
				pod := Keys{Labels: map[string]string{key: names.Disabled}, Rossoctl: true}
				assert.Equal(t, []notice.Notice{want}, warningsAbout(pod))
			})
		}
	}
}

func TestTheFixForANearMissHasAnEffect(t *testing.T) {
	tests := []struct {
		name    string
		pod     Keys
		wantFix string
	}{
		{
			name:    "a label that is also written as an annotation",
			pod:     Keys{Annotations: map[string]string{"Kagenti.io/inject": names.Disabled}},
			wantFix: "replace it with the label kagenti.io/inject, or remove it",
		},
		{
			name:    "an annotation that is also written as a label",
			pod:     Keys{Labels: map[string]string{"kagenti.io.native-sidecars": "false"}},
			wantFix: "replace it with the annotation kagenti.io/native-sidecars, or remove it",
		},
		{
			name:    "a Rossoctl key that is not read",
			pod:     Keys{Labels: map[string]string{"rossoctl.io/inject": names.Disabled}},
			wantFix: "rename it to kagenti.io/inject, or set rossoctl.enabled to true",
		},
		{
			name:    "a misspelt Rossoctl key that would not be read",
			pod:     Keys{Labels: map[string]string{"rossoctl.io.inject": names.Disabled}},
			wantFix: "rename it to kagenti.io/inject, or remove it",
		},
		{
			name:    "a second type",
			pod:     Keys{Labels: map[string]string{names.TypeLabel: names.Agent, "kagenti.io.type": names.Tool}},
			wantFix: "rename it to kagenti.io/type, or remove it",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			warnings := warningsAbout(test.pod)
			require.Len(t, warnings, 1)
			assert.Equal(t, test.wantFix, warnings[0].Fix)
		})
	}
}

// ordinaryPod has our keys, those of the rest of the platform, and those of other projects.
func ordinaryPod(rossoctl bool) Keys {
	labels := map[string]string{names.TypeLabel: names.Agent, names.RossoctlPrefix + "type": names.Agent, names.InjectLabel: names.Enabled}
	annotations := map[string]string{names.Prefix + "native-sidecars": "true"}
	for _, key := range []string{
		"app", "type", "inject", "pod-template-hash", "app.kubernetes.io/name", "sidecar.istio.io/inject",
		"linkerd.io/inject", "vault.hashicorp.com/agent-inject", "kagent.dev/type", "kagent.dev/inject",
		"kagenti-enabled", "kagenti-type", "kagenti.io/framework", "kagenti.io/description", "kagenti.io/protocol",
		"kagenti.io/managed-by", "kagenti.io/workload-type", "protocol.kagenti.io/a2a", "protocol.rossoctl.io/mcp",
		"rossoctl.io/transport", "rossoctl.io/config-hash", "rossoctl.io/shipwright-build", "rossoctl-enabled",
	} {
		labels[key] = "a"
		annotations[key] = "a"
	}
	return Keys{Labels: labels, Annotations: annotations, Rossoctl: rossoctl}
}

func TestOtherKeysDrawNoWarningAndNoAllocation(t *testing.T) {
	for _, rossoctl := range []bool{false, true} {
		pod := ordinaryPod(rossoctl)
		var notices notice.List
		allocations := testing.AllocsPerRun(10, func() {
			WarnAboutTypos(pod, &notices)
		})
		assert.Empty(t, notices.Warnings, "rossoctl: %t", rossoctl)
		assert.Zero(t, allocations, "rossoctl: %t", rossoctl)
	}
}

func TestTyposComeInOrder(t *testing.T) {
	warnings := warningsAbout(Keys{
		Labels:      map[string]string{"kagenti.io/sprie": names.Disabled, "kagenti.io.inject": names.Disabled},
		Annotations: map[string]string{"kagenti-inject": names.Disabled},
	})
	require.Len(t, warnings, 3)
	assert.Contains(t, warnings[0].Cause, "kagenti.io.inject")
	assert.Contains(t, warnings[1].Cause, "kagenti.io/sprie")
	assert.Contains(t, warnings[2].Cause, "kagenti-inject")
}
