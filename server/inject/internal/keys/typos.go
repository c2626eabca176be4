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

// Known is the set of keys that have a meaning on a Pod, in one profile.
type Known struct {
	profile string
	// all is sorted, so that the same typo always gets the same suggestion.
	all             []string
	ofOtherProfiles []string
}

// NewKnown takes the annotations that the profile's settings read, and those that any profile's do.
// It adds the keys of this package.
func NewKnown(profile string, ownAnnotations, allAnnotations []string) Known {
	known := Known{profile: profile, all: slices.Collect(maps.Keys(labelValues))}
	known.all = append(known.all, StatusAnnotation, OriginalImagesAnnotation)
	known.all = append(known.all, ownAnnotations...)
	slices.Sort(known.all)

	known.ofOtherProfiles = slices.DeleteFunc(slices.Clone(allAnnotations), known.has)
	return known
}

// WarnAboutTypos finds labels and annotations that look like ours and would do nothing.
func (k Known) WarnAboutTypos(pod Reader, notices *notice.List) {
	typoFinder{known: k, prefix: Prefix, notices: notices}.check(pod)
	if pod.Rossoctl {
		typoFinder{known: k, prefix: RossoctlPrefix, notices: notices}.check(pod)
	}
}

// typoFinder looks at the keys under one prefix.
type typoFinder struct {
	known   Known
	prefix  string
	notices *notice.List
}

// canonical returns a key of the Pod under Prefix.
func (f typoFinder) canonical(key string) string {
	if f.prefix == Prefix {
		return key
	}
	return Prefix + strings.TrimPrefix(key, f.prefix)
}

func (f typoFinder) check(pod Reader) {
	for _, key := range withPrefix(pod.Labels, f.prefix) {
		f.checkLabel(key, pod.Labels[key])
	}
	for _, key := range withPrefix(pod.Annotations, f.prefix) {
		_, isLabel := labelValues[f.canonical(key)]
		switch {
		case isLabel && pod.Labels[key] != pod.Annotations[key]:
			f.notices.Warn(notice.Notice{
				Code:  notice.MisplacedKey,
				Cause: key + " has no effect as an annotation",
				Fix:   "move it to the Pod's labels",
			})
		case slices.Contains(f.known.ofOtherProfiles, f.canonical(key)):
			f.notices.Warn(IgnoredInProfile("annotation "+key, f.known.profile))
		case !f.known.has(f.canonical(key)):
			f.warnIfMeantForUs("annotation", key)
		}
	}
}

// IgnoredInProfile is the warning for a label or annotation that has a meaning only in another profile.
func IgnoredInProfile(setting, profile string) notice.Notice {
	return notice.Notice{
		Code:  notice.SettingIgnored,
		Cause: setting + " has no effect in the " + profile + " profile",
		Fix:   "remove it",
	}
}

func (f typoFinder) checkLabel(key, value string) {
	allowed, isLabel := labelValues[f.canonical(key)]
	switch {
	case !f.known.has(f.canonical(key)):
		f.warnIfMeantForUs("label", key)
	case !isLabel:
		f.notices.Warn(notice.Notice{
			Code:  notice.MisplacedKey,
			Cause: key + " has no effect as a label",
			Fix:   "move it to the Pod's annotations",
		})
	case !slices.Contains(allowed, value):
		f.notices.Warn(notice.Notice{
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
func (f typoFinder) warnIfMeantForUs(labelOrAnnotation, key string) {
	lowerCase := strings.ToLower(key)
	aboutInjection := slices.ContainsFunc(injectionWords, func(word string) bool {
		return strings.Contains(lowerCase, word)
	})

	// Short names lie close together ("type", "name"), so fewer edits count as a typo.
	maxEdits := 1 + (len(key)-len(f.prefix))/6
	if aboutInjection {
		maxEdits *= 2
	}
	nearest := spelling.Nearest(f.canonical(key), f.known.all, maxEdits)
	if nearest == "" && !aboutInjection {
		return
	}

	fix := "check its spelling, or remove it"
	if nearest != "" {
		fix = "rename it to " + f.prefix + strings.TrimPrefix(nearest, Prefix) + ", or remove it"
	}
	f.notices.Warn(notice.Notice{
		Code:  notice.UnknownKey,
		Cause: fmt.Sprintf("%s %q is unknown and has no effect", labelOrAnnotation, key),
		Fix:   fix,
	})
}

// withPrefix returns the keys that start with the prefix, in order.
func withPrefix(entries map[string]string, prefix string) []string {
	var found []string
	for key := range entries {
		if strings.HasPrefix(key, prefix) {
			found = append(found, key)
		}
	}
	slices.Sort(found)
	return found
}
