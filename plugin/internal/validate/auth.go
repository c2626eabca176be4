package validate

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// checkPlainAgent finds the rules and routes that cannot work with the issuer, which only the engine can tell.
// It only warns, because an agent with client credentials may have another issuer.
func (c *checker) checkPlainAgent(injector *inject.Injector) {
	seen := sets.New[notice.Notice]()
	admit := func(key, namespace string, podLabels labels.Set) {
		encoded, _ := json.Marshal(corev1.Pod{ // A Pod always encodes, and decodes again.
			ObjectMeta: metav1.ObjectMeta{Name: "agent", Labels: labels.Merge(labels.Set{names.TypeLabel: names.Agent}, podLabels)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}},
		})
		pod, _ := patch.DecodePod(encoded)
		result := injector.Inject(inject.Request{Pod: pod, Namespace: namespace})
		for _, found := range slices.Concat(result.Reasons, result.Warnings) {
			if seen.Has(found) || found.Code != codes.SettingUnsupported && found.Code != codes.SettingIgnored {
				continue
			}
			seen.Insert(found)
			c.findings.Add(finding.New(found.Code, c.subject(key),
				"an agent with no settings of its own is "+string(result.Outcome)+", and is told: "+found.Cause).
				WithSeverity(finding.Warning).
				WithFix(found.Fix))
		}
	}

	// No override can name this namespace.
	admit("defaults.auth", "-", nil)
	for i, entry := range c.settings.Defaults.Overrides {
		if len(entry.Namespaces) > 0 {
			admit(overrideKey(i), entry.Namespaces[0], entry.Selector.MatchLabels)
		}
	}
}

// checkRulesAreKept finds an empty list of rules in an override. In an AgentRuntime the same text admits nobody.
func (c *checker) checkRulesAreKept() {
	key, _ := c.keyInOverride("defaults.auth.allow")
	value, _ := values.Get(c.values.User, strings.Split(key, "."))
	if rules, isList := value.([]any); !isList || len(rules) > 0 {
		return
	}
	c.findings.Add(finding.New(codes.RulesLifted, c.subject(key),
		"here [] means no rules, so it lifts any of the defaults and of earlier overrides, and lets every valid token in").
		WithFix("remove the key to keep those rules; to admit nobody, write allow: [] in an AgentRuntime"))
}
