package gitops

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/helm"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

const (
	hiddenSecret = "from-a-secret"
	// minSecretLength spares ports and switches, which the checks need.
	minSecretLength = 6
)

// noteSecrets remembers values that were taken from a Secret, and not those from a ConfigMap.
func (e *expansion) noteSecrets(holder manifests.Object, values ...string) {
	for _, value := range values {
		if holder.GetKind() == "Secret" && len(value) >= minSecretLength {
			e.secrets.Insert(value)
		}
	}
}

// hideSecrets takes those values out of the objects, since a preview may be posted anywhere.
func (e *expansion) hideSecrets(objects []manifests.Object) {
	if e.secrets.Len() == 0 {
		return
	}
	replacer := newSecretReplacer(e.secrets)
	for _, object := range objects {
		// The values of a release are yet to be read.
		if toolOf(object) == nil {
			object.SetUnstructuredContent(hiddenIn(object.Object, "", replacer).(map[string]any))
		}
	}
}

// WithoutSecrets returns a copy of a release's values, with those secrets hidden as they are in an object.
func WithoutSecrets(values helm.Tree, secrets sets.Set[string]) helm.Tree {
	return hiddenIn(values, "", newSecretReplacer(secrets)).(helm.Tree)
}

func newSecretReplacer(secrets sets.Set[string]) *strings.Replacer {
	// One secret may be the start of another.
	longestFirst := sets.List(secrets)
	slices.SortStableFunc(longestFirst, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range longestFirst {
		pairs = append(pairs, secret, hiddenSecret)
	}
	return strings.NewReplacer(pairs...)
}

// hiddenIn returns a copy of a value, without its secrets. The path is its keys, without the indexes of lists.
func hiddenIn(value any, path string, replacer *strings.Replacer) any {
	switch value := value.(type) {
	case map[string]any:
		hidden := maps.Clone(value)
		for key, item := range value {
			hidden[key] = hiddenIn(item, path+"."+key, replacer)
		}
		return hidden
	case []any:
		hidden := slices.Clone(value)
		for i, item := range value {
			hidden[i] = hiddenIn(item, path, replacer)
		}
		return hidden
	case string:
		if mayHoldCredentials(path) {
			return replacer.Replace(value)
		}
	}
	return value
}

// mayHoldCredentials is true of a Pod's fields of free text. Names, images, addresses and our own annotations
// must stay as they are, or the checks would judge another Pod.
func mayHoldCredentials(path string) bool {
	if _, key, isAnnotation := strings.Cut(path, ".annotations."); isAnnotation {
		return !strings.HasPrefix(key, names.Prefix) && !strings.HasPrefix(key, names.RossoctlPrefix)
	}
	isAt := func(end string) bool { return strings.HasSuffix(path, end) }
	return slices.ContainsFunc([]string{".env.value", ".command", ".args", ".httpHeaders.value"}, isAt)
}
