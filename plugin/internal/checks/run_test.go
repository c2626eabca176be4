package checks_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

func TestRunKeepsTheOrderOfGroupsAndChecks(t *testing.T) {
	named := func(name string) checks.Check {
		return checks.Check{Name: name, Title: name, Run: func(*checks.Input) finding.List { return nil }}
	}
	inapplicable := named("b")
	inapplicable.Applies = (*cluster.Snapshot).MayBeInstalled
	groups := []checks.Group{
		{Name: "First", Checks: []checks.Check{named("c"), inapplicable, named("a")}},
		{Name: "Second", Checks: []checks.Check{named("d")}},
	}
	want := []finding.Section{
		{Name: "c", Group: "First", Title: "c"},
		{Name: "a", Group: "First", Title: "a"},
		{Name: "d", Group: "Second", Title: "d"},
	}
	assert.Equal(t, want, checks.Run(agents.New(NewSnapshot(t), PluginVersion), WarnWithin, groups))
}
