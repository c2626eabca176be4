package problem

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProblemsCarryTheirPath(t *testing.T) {
	var problems Problems
	root := Root(&problems)
	root.Reportf("the file is %s", "empty")
	root.Child("addons").Index(2).Child("name").Reportf("is taken")
	assert.EqualError(t, problems, "the file is empty; addons[2].name: is taken")
}

func TestValidateReportsOnlyTheFirstComplaint(t *testing.T) {
	var problems Problems
	name := Root(&problems).Child("name")
	name.Validate("good", func(string) []string { return nil })
	name.Validate("bad", func(string) []string { return []string{"too short", "too rude"} })
	assert.Equal(t, Problems{{Path: "name", Message: `"bad" is not valid: too short`}}, problems)
}
