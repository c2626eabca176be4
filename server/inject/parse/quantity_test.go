package parse_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kagenti/kagenti-webhook/server/inject/parse"
)

func TestRealQuantitiesAreRead(t *testing.T) {
	for encoded, want := range map[string]string{
		`"250m"`:   "250m",
		`"1Ei"`:    "1Ei",
		`"2E"`:     "2E",
		`"12e6"`:   "12e6",
		`"1e+009"`: "1e9",
		`" 1e12 "`: "1e12",
		`0.5`:      "500m",
	} {
		t.Run(encoded, func(t *testing.T) {
			var got resource.Quantity
			require.NoError(t, json.Unmarshal([]byte(encoded), &got, parse.LimitedQuantities()))
			assert.Zero(t, got.Cmp(resource.MustParse(want)))
		})
	}
}

func TestAbsurdQuantitiesAreRefused(t *testing.T) {
	for name, encoded := range map[string]string{
		"tiny":      `"1e-999999999"`,
		"huge":      `"1E999999999"`,
		"a number":  `1e-999999999`,
		"just over": `"1e100"`,
		"long":      `"` + strings.Repeat("9", 1<<20) + `"`,
	} {
		t.Run(name, func(t *testing.T) {
			var got resource.Quantity
			assert.ErrorIs(t, json.Unmarshal([]byte(encoded), &got, parse.LimitedQuantities()), parse.ErrQuantityOutOfRange)
		})
	}
}
