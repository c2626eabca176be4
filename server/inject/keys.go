package inject

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	keyPrefix = "kagenti.io/"

	labelType         = keyPrefix + "type"
	labelInject       = keyPrefix + "inject"
	labelSpire        = keyPrefix + "spire"
	labelProxy        = keyPrefix + "envoy-proxy-inject"
	labelSpiffeHelper = keyPrefix + "spiffe-helper-inject"
	labelRegistration = keyPrefix + "client-registration-inject"

	annotationNative          = keyPrefix + "native-sidecars"
	annotationOutboundExclude = keyPrefix + "outbound-ports-exclude"
	annotationInboundExclude  = keyPrefix + "inbound-ports-exclude"
	annotationBypassPaths     = keyPrefix + "inbound-bypass-paths"
	annotationCredentials     = keyPrefix + "keycloak-client-credentials-secret-name"

	annotationDefaultContainer = "kubectl.kubernetes.io/default-container"
)

// labelValues lists the values that each of our labels understands.
var labelValues = map[string][]string{
	labelType:         {"agent", "tool"},
	labelInject:       {"enabled", "disabled"},
	labelSpire:        {"enabled", "disabled"},
	labelProxy:        {"true", "false"},
	labelSpiffeHelper: {"true", "false"},
	labelRegistration: {"true", "false"},
}

var annotationKeys = func() []string {
	keys := []string{
		annotationNative, annotationOutboundExclude, annotationInboundExclude,
		annotationBypassPaths, annotationCredentials, StatusAnnotation, OriginalImagesAnnotation,
	}
	for _, perSidecar := range resourceAnnotations {
		keys = append(keys, perSidecar[:]...)
	}
	return keys
}()

// injectionKeyHints mark a key as meant for us. Other Kagenti parts share the
// prefix (kagenti.io/framework, kagenti.io/description), and must draw no warning.
var injectionKeyHints = []string{"inject", "sidecar", "ports", "bypass", "-cpu", "-memory", "credentials"}

// warnAboutKeys finds settings that look like ours and would do nothing.
func warnAboutKeys(meta *podMeta, notes *notices) {
	for _, key := range prefixedKeys(meta.Labels) {
		value := meta.Labels[key]
		switch allowed, known := labelValues[key]; {
		case known && !slices.Contains(allowed, value):
			notes.warn(codeUnknownLabelValue, `use "`+strings.Join(allowed, `" or "`)+`"`,
				"label %s is %q, which has no effect", key, value)
		case slices.Contains(annotationKeys, key):
			notes.warn(codeMisplacedKey, "move it to the Pod's annotations", "%s has no effect as a label", key)
		case !known:
			warnIfMeantForUs("label", key, notes)
		}
	}
	for _, key := range prefixedKeys(meta.Annotations) {
		switch _, isLabel := labelValues[key]; {
		case isLabel && meta.Labels[key] != meta.Annotations[key]:
			notes.warn(codeMisplacedKey, "move it to the Pod's labels", "%s has no effect as an annotation", key)
		case !isLabel && !slices.Contains(annotationKeys, key):
			warnIfMeantForUs("annotation", key, notes)
		}
	}
}

func prefixedKeys(entries map[string]string) []string {
	var keys []string
	for key := range entries {
		if strings.HasPrefix(key, keyPrefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func warnIfMeantForUs(place, key string, notes *notices) {
	lower := strings.ToLower(key)
	hinted := slices.ContainsFunc(injectionKeyHints, func(hint string) bool { return strings.Contains(lower, hint) })
	// Short names lie close together ("type", "name"), so they get less slack.
	reach := 1 + (len(key)-len(keyPrefix))/6
	if hinted {
		reach *= 2
	}
	nearest := ""
	for _, known := range allKeys {
		if max(len(known)-len(key), len(key)-len(known)) > reach {
			continue
		}
		if distance := levenshtein.ComputeDistance(lower, known); distance <= reach {
			nearest, reach = known, distance-1
		}
	}
	switch {
	case nearest != "":
		notes.warn(codeUnknownKey, "rename it to "+nearest+", or remove it", "%s %q is unknown and has no effect", place, key)
	case hinted:
		notes.warn(codeUnknownKey, "check its spelling, or remove it", "%s %q is unknown and has no effect", place, key)
	}
}

var allKeys = func() []string {
	keys := slices.Clone(annotationKeys)
	for key := range labelValues {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}()
