package keys

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/internal/notice"
	"github.com/kagenti/kagenti-webhook/server/spelling"
)

// injectionWords mark a key as meant for us. Other parts of Kagenti share the prefix
// (kagenti.io/framework, kagenti.io/description), and their keys must draw no warning.
var injectionWords = []string{"inject", "sidecar", "ports", "bypass", "-cpu", "-memory", "credentials"}

// Known is the set of keys that have a meaning on a Pod.
type Known struct {
	// all is sorted, so that the same typo always gets the same suggestion.
	all []string
}

// NewKnown takes the annotations that settings read, and adds the keys of this package.
func NewKnown(settingAnnotations []string) Known {
	all := slices.Collect(maps.Keys(labelValues))
	all = append(all, StatusAnnotation, OriginalImagesAnnotation)
	all = append(all, settingAnnotations...)
	slices.Sort(all)
	return Known{all: all}
}

// WarnAboutTypos finds labels and annotations that look like ours and would do nothing.
func (k Known) WarnAboutTypos(labels, annotations map[string]string, notices *notice.List) {
	for _, key := range withPrefix(labels) {
		k.checkLabel(key, labels[key], notices)
	}
	for _, key := range withPrefix(annotations) {
		_, isLabel := labelValues[key]
		switch {
		case isLabel && labels[key] != annotations[key]:
			notices.Warn(notice.Notice{
				Code:  notice.MisplacedKey,
				Cause: key + " has no effect as an annotation",
				Fix:   "move it to the Pod's labels",
			})
		case !k.has(key):
			k.warnIfMeantForUs("annotation", key, notices)
		}
	}
}

func (k Known) checkLabel(key, value string, notices *notice.List) {
	allowed, isLabel := labelValues[key]
	switch {
	case !k.has(key):
		k.warnIfMeantForUs("label", key, notices)
	case !isLabel:
		notices.Warn(notice.Notice{
			Code:  notice.MisplacedKey,
			Cause: key + " has no effect as a label",
			Fix:   "move it to the Pod's annotations",
		})
	case !slices.Contains(allowed, value):
		notices.Warn(notice.Notice{
			Code:  notice.UnknownLabelValue,
			Cause: fmt.Sprintf("label %s is %q, which has no effect", key, value),
			Fix:   `use "` + strings.Join(allowed, `" or "`) + `"`,
		})
	}
}

func (k Known) has(key string) bool {
	_, found := slices.BinarySearch(k.all, key)
	return found
}

// warnIfMeantForUs warns about an unknown key that is close to a known one, or that is about injection.
func (k Known) warnIfMeantForUs(labelOrAnnotation, key string, notices *notice.List) {
	lowerCase := strings.ToLower(key)
	aboutInjection := slices.ContainsFunc(injectionWords, func(word string) bool {
		return strings.Contains(lowerCase, word)
	})

	// Short names lie close together ("type", "name"), so fewer edits count as a typo.
	maxEdits := 1 + (len(key)-len(Prefix))/6
	if aboutInjection {
		maxEdits *= 2
	}
	nearest := spelling.Nearest(key, k.all, maxEdits)
	if nearest == "" && !aboutInjection {
		return
	}

	fix := "check its spelling, or remove it"
	if nearest != "" {
		fix = "rename it to " + nearest + ", or remove it"
	}
	notices.Warn(notice.Notice{
		Code:  notice.UnknownKey,
		Cause: fmt.Sprintf("%s %q is unknown and has no effect", labelOrAnnotation, key),
		Fix:   fix,
	})
}

// withPrefix returns the keys that start with our prefix, in order.
func withPrefix(entries map[string]string) []string {
	var found []string
	for key := range entries {
		if strings.HasPrefix(key, Prefix) {
			found = append(found, key)
		}
	}
	slices.Sort(found)
	return found
}
