package gitops

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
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

// hideSecrets takes those values out of each container's env, command and args, since a preview may be posted anywhere.
func (e *expansion) hideSecrets(objects []manifests.Object) {
	if e.secrets.Len() == 0 {
		return
	}
	// One secret may be the start of another.
	secrets := sets.List(e.secrets)
	slices.SortStableFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, hiddenSecret)
	}
	replacer := strings.NewReplacer(pairs...)
	for _, object := range objects {
		// The values of a release are yet to be read.
		if toolOf(object) == nil {
			hideIn(object.Object, "", replacer)
		}
	}
}

// hideIn changes a value in place, and returns it. The path is its keys, without the indexes of lists.
func hideIn(value any, path string, replacer *strings.Replacer) any {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			value[key] = hideIn(item, path+"."+key, replacer)
		}
	case []any:
		for i, item := range value {
			value[i] = hideIn(item, path, replacer)
		}
	case string:
		isAt := func(end string) bool { return strings.HasSuffix(path, end) }
		if isAt(".env.value") || isAt(".command") || isAt(".args") {
			return replacer.Replace(value)
		}
	}
	return value
}
