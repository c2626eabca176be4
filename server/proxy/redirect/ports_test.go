package redirect

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests never call Run, which would change this machine's firewall. TestRedirect in ci/e2e runs it.

// environmentWith returns the required variables, with those changes.
func environmentWith(changes map[string]string) func(string) string {
	variables := map[string]string{"INBOUND_PROXY_PORT": "15124", "OPEN_PORTS": "15126,15008"}
	maps.Copy(variables, changes)
	return func(name string) string { return variables[name] }
}

func TestReadPorts(t *testing.T) {
	want := ports{inbound: 15124, open: []portRange{{15008, 15008}, {15126, 15126}}}
	got, err := readPorts(environmentWith(nil))
	require.NoError(t, err)
	assert.Equal(t, want, got)

	want.app = 8000
	want.excluded = []portRange{{53, 53}, {9000, 9100}}
	got, err = readPorts(environmentWith(map[string]string{"KAGENTI_APP_PORT": "8000", "EXCLUDED_PORTS": "9000:9100,53"}))
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestReadPortsNamesABadVariable(t *testing.T) {
	const (
		notAPort  = " is not a port from 1 to 65535"
		notARange = " is neither a port from 1 to 65535 nor a range such as 9000:9100"
	)
	tests := []struct{ variable, value, want string }{
		{"INBOUND_PROXY_PORT", "", `INBOUND_PROXY_PORT: ""` + notAPort},
		{"INBOUND_PROXY_PORT", "65536", `INBOUND_PROXY_PORT: "65536"` + notAPort},
		{"KAGENTI_APP_PORT", "0", `KAGENTI_APP_PORT: "0"` + notAPort},
		{"KAGENTI_APP_PORT", "http", `KAGENTI_APP_PORT: "http"` + notAPort},
		{"KAGENTI_APP_PORT", "80,81", `KAGENTI_APP_PORT: "80,81"` + notAPort},
		{"KAGENTI_APP_PORT", "15124", "KAGENTI_APP_PORT and INBOUND_PROXY_PORT are both 15124"},
		{"OPEN_PORTS", "", `OPEN_PORTS: ""` + notARange},
		{"OPEN_PORTS", "15126,-1", `OPEN_PORTS: "-1"` + notARange},
		{"EXCLUDED_PORTS", "80,", `EXCLUDED_PORTS: ""` + notARange},
		{"EXCLUDED_PORTS", "80:", `EXCLUDED_PORTS: "80:"` + notARange},
		{"EXCLUDED_PORTS", "0:80", `EXCLUDED_PORTS: "0:80"` + notARange},
		{"EXCLUDED_PORTS", "90:80", `EXCLUDED_PORTS: "90:80"` + notARange},
		{"EXCLUDED_PORTS", "80:90:100", `EXCLUDED_PORTS: "80:90:100"` + notARange},
	}
	for _, test := range tests {
		t.Run(test.variable+"="+test.value, func(t *testing.T) {
			_, err := readPorts(environmentWith(map[string]string{test.variable: test.value}))
			assert.ErrorContains(t, err, test.want)
		})
	}
}

func TestParseRangesJoins(t *testing.T) {
	tests := map[string][]portRange{
		"80,80":               {{80, 80}},
		"82,80":               {{80, 80}, {82, 82}},
		"81,80,82":            {{80, 82}},
		"85:95,80:90":         {{80, 95}},
		"80:100,85:90,95,102": {{80, 100}, {102, 102}},
		"1,65535":             {{1, 1}, {65535, 65535}},
		"1:65535,1,65535":     {{1, 65535}},
	}
	for list, want := range tests {
		got, err := parseRanges(list)
		require.NoError(t, err, list)
		assert.Equal(t, want, got, list)
	}
}
