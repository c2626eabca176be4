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

func TestReadVariables(t *testing.T) {
	want := variables{inbound: 15124, open: []portRange{{15008, 15008}, {15126, 15126}}}
	got, err := readVariables(environmentWith(nil))
	require.NoError(t, err)
	assert.Equal(t, want, got)

	want.app = []portRange{{8000, 8001}, {9090, 9090}}
	want.excluded = []portRange{{53, 53}, {9000, 9100}}
	want.health = 15126
	want.istioUser = new(uint32(1337))
	want.linkerdUser = new(uint32(0))
	got, err = readVariables(environmentWith(map[string]string{
		"KAGENTI_APP_PORT": "9090,8000,8001",
		"EXCLUDED_PORTS":   "9000:9100,53",
		"HEALTH_PORT":      "15126",
		"ISTIO_UID":        "1337",
		"LINKERD_UID":      "0",
	}))
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestReadVariablesNamesABadVariable(t *testing.T) {
	const (
		notAPort  = " is not a port from 1 to 65535"
		notARange = " is neither a port from 1 to 65535 nor a range such as 9000:9100"
	)
	tests := []struct{ variable, value, want string }{
		{"INBOUND_PROXY_PORT", "", `INBOUND_PROXY_PORT: ""` + notAPort},
		{"INBOUND_PROXY_PORT", "65536", `INBOUND_PROXY_PORT: "65536"` + notAPort},
		{"KAGENTI_APP_PORT", "0", `KAGENTI_APP_PORT: "0"` + notARange},
		{"KAGENTI_APP_PORT", "80,http", `KAGENTI_APP_PORT: "http"` + notARange},
		{"KAGENTI_APP_PORT", "80,15123,15124,15125", "KAGENTI_APP_PORT and INBOUND_PROXY_PORT both have 15124"},
		{"HEALTH_PORT", "8000", "KAGENTI_APP_PORT and HEALTH_PORT both have 8000"},
		{"HEALTH_PORT", "80,81", `HEALTH_PORT: "80,81"` + notAPort},
		{"ISTIO_UID", "-1", `ISTIO_UID: "-1" is not a numeric user ID`},
		{"LINKERD_UID", "4294967296", `LINKERD_UID: "4294967296" is not a numeric user ID`},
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
			changes := map[string]string{"KAGENTI_APP_PORT": "8000"}
			changes[test.variable] = test.value
			_, err := readVariables(environmentWith(changes))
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
