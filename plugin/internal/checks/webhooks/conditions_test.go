package webhooks

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// conditions is an override for mutating. The conditions are named c0, c1 and so on.
func conditions(expressions ...string) string {
	field := "matchConditions: ["
	for i, expression := range expressions {
		field += fmt.Sprintf("{name: c%d, expression: %q},", i, expression)
	}
	return field + "]"
}

func TestConditions(t *testing.T) {
	const (
		readsLabel = `object.metadata.labels["team"] != "a"`
		rewritten  = `write the matchCondition c0 as object.metadata.?labels[?"team"].orValue("") != "a"`
		byHand     = "test a field with has()"
	)
	given := func(overrides ...string) []Option { return []Option{Mutating("a", overrides...)} }
	want := func(severity finding.Severity, message, fix string) []Expected {
		return []Expected{{Code: codes.ConditionFails, Severity: severity, Object: HookA, Message: message, Fix: fix}}
	}

	Table{
		Check:          conditionsCheck,
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
		Cases: []Case{
			{Name: "no conditions", Given: given(), NoEvidence: "no webhook has one"},
			{Name: "it allows for absence", Given: given(conditions(`object.metadata.?labels.?team.orValue("") != "a"`))},
			{Name: "a false condition outweighs it", Given: given(conditions(readsLabel, `request.namespace == "x"`))},
			{Name: "the selector needs that label", Given: given(conditions(readsLabel), OptIn("objectSelector", "team"))},
			{Name: "a default of the API server", Given: given(conditions(`object.spec.serviceAccountName != "a"`))},
			{Name: "it does not compile", Given: given(conditions("nonsense("))},
			{Name: "a Pod's status is not known", Given: given(conditions(`object.status.phase != "Failed"`))},
			{Name: "another kind's spec is not known", Given: given(Rule("apps", "deployments"), conditions("object.spec.replicas > 1"))},
			{
				Name:  "another kind is not known",
				Given: given(Rule("", "secrets"), conditions(`request.kind.kind != "Secret"`, readsLabel)),
			},
			{Name: "a Namespace has a label", Given: given(Rule("", "namespaces"), conditions(`!("a" in object.metadata.labels)`))},
			{Name: "a Node has labels", Given: given(Rule("", "nodes"), conditions(readsLabel))},
			{
				Name:  "a label that a Pod lacks",
				Given: given(conditions(readsLabel)),
				Want:  want(finding.Error, `c0 (`+readsLabel+`) fails with "no such key: team" on CREATE pods`, rewritten),
			},
			{
				Name:  "in manifests",
				Given: append(given(conditions(readsLabel), OptIn("namespaceSelector", "x")), Offline),
				Want:  want(finding.Error, "rejects the request", rewritten),
			},
			{
				Name:  "the later two of three fail",
				Given: given(conditions("true", "object.metadata.annotations.a == 'b'", readsLabel)),
				Want:  want(finding.Error, `c1 (object.metadata.annotations.a == 'b') fails with "no such key: annotations" on`, "c2 as"),
			},
			{
				Name:  "it fails open",
				Given: given(conditions(readsLabel), FailsOpen),
				Want:  want(finding.Warning, "skips the webhook", rewritten),
			},
			{
				Name:  "no namespace is selected yet",
				Given: given(conditions(readsLabel), OptIn("namespaceSelector", "x")),
				Want:  want(finding.Warning, "rejects the request", rewritten),
			},
			{
				Name:  "Pods opt in",
				Given: given(conditions(readsLabel), OptIn("objectSelector", "x")),
				Want:  want(finding.Warning, "rejects the request", rewritten),
			},
			{
				Name:  "only a Pod without labels fails",
				Given: given(conditions(`!("a" in object.metadata.labels)`)),
				Want:  want(finding.Warning, "a Pod with no owner or labels", `"a" in object.metadata.?labels.orValue({})`),
			},
			{
				Name:  "a name that is yet to be generated",
				Given: given(conditions(`!object.metadata.name.startsWith("a")`)),
				Want:  want(finding.Error, "no such key: name", byHand),
			},
			{
				Name:  "a rewritten label is not enough",
				Given: given(conditions(readsLabel + " && !object.spec.hostNetwork")),
				Want:  want(finding.Error, "no such key", byHand),
			},
			{
				Name:  "the object of a deletion",
				Given: given(ruleFor("DELETE pods"), conditions(`object.metadata.namespace != "a"`)),
				Want:  want(finding.Error, "on DELETE pods", byHand),
			},
			{
				Name:  "a ConfigMap",
				Given: given(Rule("", "configmaps"), conditions(readsLabel)),
				Want:  want(finding.Error, "on CREATE configmaps", rewritten),
			},
			{
				Name:  "a Binding",
				Given: given(ruleFor("* pods/binding"), conditions(readsLabel)),
				Want:  want(finding.Error, "on CREATE pods/binding", rewritten),
			},
			{
				Name:  "a custom resource, which an operator may always label",
				Given: given(Rule("example.com", "widgets"), conditions(readsLabel)),
				Want:  want(finding.Warning, "on CREATE widgets", rewritten),
			},
		},
	}.Run(t)
}

func TestGuardedConditions(t *testing.T) {
	tests := map[string]string{
		`object.metadata.labels.a == "b"`:              `object.metadata.?labels.?a.orValue("") == "b"`,
		`oldObject.metadata.annotations['a/b'] == "c"`: `oldObject.metadata.?annotations[?'a/b'].orValue("") == "c"`,
		`object.metadata.labels.a.startsWith("b")`:     `object.metadata.?labels.?a.orValue("").startsWith("b")`,
		`has(object.metadata.labels.a)`:                `has(object.metadata.?labels.orValue({}).a)`,
		`has(object.metadata.labels)`:                  `has(object.metadata.labels)`,
		`object.metadata.labels.exists(k, k == "a")`:   `object.metadata.?labels.orValue({}).exists(k, k == "a")`,
		`object.metadata.labels[?"a"].hasValue()`:      `object.metadata.?labels.orValue({})[?"a"].hasValue()`,
	}
	for written, want := range tests {
		w := NewSnapshot(t, Mutating("a", ruleFor("UPDATE pods"), conditions(written))).Webhooks[0]

		guarded := &cluster.Webhook{Webhook: w.WithConditions(guardedConditions(w))}

		assert.Equal(t, want, guarded.MatchConditions[0].Expression)
		assert.Empty(t, guarded.ConditionErrors(), want)
		failure, _ := firstConditionFailure(guarded)
		assert.Nil(t, failure, want)
	}
}
