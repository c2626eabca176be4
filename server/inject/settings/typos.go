package settings

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/spelling"
)

// podKey is one label or annotation of a Pod.
type podKey struct {
	key     string
	value   string
	isLabel bool
}

func (e podKey) kind() string {
	if e.isLabel {
		return "label"
	}
	return "annotation"
}

// typo is an entry with the warning that it draws.
type typo struct {
	entry   podKey
	warning notice.Notice
}

// WarnAboutTypos finds labels and annotations that look like ours and would do nothing.
// It sees every key of every Pod, so it allocates only for those that it reports.
func WarnAboutTypos(pod Keys, notices *notice.List) {
	typos := appendTypos(nil, pod, pod.Labels, true)
	typos = appendTypos(typos, pod, pod.Annotations, false)

	// The order must not change from call to call, because the status annotation records it.
	slices.SortFunc(typos, func(a, b typo) int {
		labelsFirst := cmp.Compare(b.entry.kind(), a.entry.kind())
		return cmp.Or(labelsFirst, cmp.Compare(a.entry.key, b.entry.key))
	})
	for _, found := range typos {
		notices.Warn(found.warning)
	}
}

func appendTypos(typos []typo, pod Keys, entries map[string]string, areLabels bool) []typo {
	for key, value := range entries {
		candidate := podKey{key: key, value: value, isLabel: areLabels}
		if warning, found := checkKey(pod, candidate); found {
			typos = append(typos, typo{entry: candidate, warning: warning})
		}
	}
	return typos
}

func checkKey(pod Keys, e podKey) (warning notice.Notice, found bool) {
	prefix := names.Prefix
	if pod.Rossoctl && strings.HasPrefix(e.key, names.RossoctlPrefix) {
		prefix = names.RossoctlPrefix
	}
	name, hasPrefix := strings.CutPrefix(e.key, prefix)

	switch {
	case !hasPrefix:
		return checkPrefix(pod, e)
	case !slices.Contains(knownNames, name):
		return checkUnknownName(e, prefix, name)
	case e.isLabel:
		return checkLabel(e, name)
	case isLabel(name) && pod.Labels[e.key] != e.value:
		return notice.Notice{
			Code:  codes.MisplacedKey,
			Cause: e.key + " has no effect as an annotation",
			Fix:   "move it to the Pod's labels",
		}, true
	default:
		return notice.Notice{}, false
	}
}

// checkLabel checks a label whose name is one of ours.
func checkLabel(label podKey, name string) (warning notice.Notice, found bool) {
	allowed, isLabel := labelValues[names.Prefix+name]
	switch {
	case !isLabel:
		return notice.Notice{
			Code:  codes.MisplacedKey,
			Cause: label.key + " has no effect as a label",
			Fix:   "move it to the Pod's annotations",
		}, true
	case !slices.Contains(allowed, label.value):
		return notice.Notice{
			Code:  codes.UnknownLabelValue,
			Cause: fmt.Sprintf("label %s is %q, which has no effect", label.key, label.value),
			Fix:   `use "` + strings.Join(allowed, `" or "`) + `"`,
		}, true
	default:
		return notice.Notice{}, false
	}
}

// checkUnknownName finds an unknown name that is close to a known one, or that is about injection.
func checkUnknownName(e podKey, prefix, name string) (warning notice.Notice, found bool) {
	if choosesSidecars(name) {
		return unknownKey(e, "remove it; a Pod cannot choose its sidecars, and an entry in defaults.overrides can"), true
	}
	aboutInjection := isAboutInjection(name)
	maxEdits := typoEdits(name)
	if aboutInjection {
		maxEdits *= 2
	}

	if nearest := nearestName(name, knownNames, maxEdits); nearest != "" {
		return unknownKey(e, "rename it to "+prefix+nearest+", or remove it"), true
	}
	if aboutInjection {
		return unknownKey(e, "check its spelling, or remove it"), true
	}
	return notice.Notice{}, false
}

func unknownKey(e podKey, fix string) notice.Notice {
	return notice.Notice{
		Code:  codes.UnknownKey,
		Cause: fmt.Sprintf("%s %q is unknown and has no effect", e.kind(), e.key),
		Fix:   fix,
	}
}

// checkPrefix finds a key that has one of our names under a prefix that is not read, as kagenti.io.inject has.
// Such a key may be anyone's, so a name that is merely about injection is not enough.
func checkPrefix(pod Keys, e podKey) (warning notice.Notice, found bool) {
	written, isRossoctl := spelling.NameInKey(e.key, "rossoctl")
	if !isRossoctl {
		var isKagenti bool
		written, isKagenti = spelling.NameInKey(e.key, "kagenti")
		if !isKagenti {
			return notice.Notice{}, false
		}
	}

	name := nearestName(written, knownNames, typoEdits(written))
	if name == "" {
		return notice.Notice{}, false
	}
	if isHarmless(pod, e, names.Prefix+name) {
		return notice.Notice{}, false
	}

	meant := podKey{key: names.Prefix + name, isLabel: isLabel(name)}
	if isRossoctl && pod.Rossoctl {
		meant.key = names.RossoctlPrefix + name
	}
	switch {
	case meant.isLabel != e.isLabel:
		return unknownKey(e, "replace it with the "+meant.kind()+" "+meant.key+", or remove it"), true
	case e.key == names.RossoctlPrefix+name:
		return unknownKey(e, "rename it to "+meant.key+", or set rossoctl.enabled to true"), true
	default:
		return unknownKey(e, "rename it to "+meant.key+", or remove it"), true
	}
}

// isHarmless reports whether the Pod would be treated the same if the entry had the key that it resembles.
func isHarmless(pod Keys, e podKey, key string) bool {
	// Many projects have a "type", so only our values make it ours.
	if key == names.TypeLabel && !names.IsAgentOrTool(strings.ToLower(e.value)) {
		return true
	}
	inEffect, _ := pod.Annotation(key)
	if _, isLabel := labelValues[key]; isLabel {
		inEffect, _ = pod.Label(key)
	}
	return inEffect == e.value
}

// injectionWords mark a key as meant for us. Other parts of Kagenti share the prefix
// (kagenti.io/framework, kagenti.io/description), and their keys must draw no warning.
var injectionWords = []string{"inject", "sidecar", "ports", "bypass", "-cpu", "-memory", "credentials"}

func isAboutInjection(name string) bool {
	lowerCase := strings.ToLower(name)
	return slices.ContainsFunc(injectionWords, func(word string) bool {
		return strings.Contains(lowerCase, word)
	})
}

// sidecarWord tells a sidecar's image from the app's, which other parts of Kagenti name in keys of their own.
var sidecarWord = regexp.MustCompile(`proxy|sidecar|authbridge|envoy|spiffe|registration|redirect`)

// choosesSidecars reports whether the name is an attempt at what only an override can do.
func choosesSidecars(name string) bool {
	lowerCase := strings.ToLower(name)
	return lowerCase == "profile" || strings.Contains(lowerCase, "image") && sidecarWord.MatchString(lowerCase)
}

// typoEdits is how many edits count as a typo. Short names lie close together ("type", "name"), so they get fewer.
func typoEdits(name string) int {
	return 1 + len(name)/6
}

// nearestName returns the candidate that the name is a typo of, or "".
func nearestName(name string, candidates []string, maxEdits int) string {
	if nearest := spelling.Nearest(name, candidates, maxEdits); nearest != "" {
		return nearest
	}
	// Nearest counts two swapped letters as two edits, which is too many for a short name.
	for _, candidate := range candidates {
		if spelling.OneEditApart(name, candidate) {
			return candidate
		}
	}
	return ""
}
