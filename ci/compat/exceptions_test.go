//go:build compat

package compat

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

// engineExceptions lists each result of the released engine that this one corrects on purpose.
// Any other difference fails TestTheEngineGivesTheReleasedPods, and so does an entry that matches nothing.
//
// Make a matcher as narrow as the correction: check the input, the field and the new value.
// If no generated Pod shows the correction, add a variation to ci/internal/podgen.
var engineExceptions = []exception{
	{
		name:    "explain leaves out a credentials Secret whose name is invalid",
		reason:  "The released explain lists it as a setting, although the Pod is refused for it.",
		matches: onlyAnInvalidSecretIsLeftOut,
	},
}

func onlyAnInvalidSecretIsLeftOut(d difference) bool {
	var released, current []inject.Setting
	decoded := json.Unmarshal([]byte(d.released), &released) == nil && json.Unmarshal([]byte(d.current), &current) == nil
	if d.field != "explain" || !decoded {
		return false
	}
	released = slices.DeleteFunc(released, func(setting inject.Setting) bool {
		return setting.Name == "credentials Secret" && len(validation.IsDNS1123Subdomain(setting.Value)) > 0
	})
	return slices.Equal(released, current)
}
