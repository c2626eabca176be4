package main

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValueRows(t *testing.T) {
	tests := []struct {
		name     string
		values   string
		wantRows []string
	}{
		{
			name:     "a scalar with a comment of two lines",
			values:   "# How many Pods.\n# Use two or more.\nreplicas: 2\n",
			wantRows: []string{"| `replicas` | `2` | How many Pods. Use two or more. |"},
		},
		{
			name:     "a pipe stays inside its cell",
			values:   "# One of a|b.\nmode: a|b\n",
			wantRows: []string{"| `mode` | `a\\|b` | One of a\\|b. |"},
		},
		{
			name:     "a mapping with no comments inside is one value",
			values:   "# Resources.\nresources:\n  limits:\n    cpu: 1\n  claims:\n    - gpu\n",
			wantRows: []string{"| `resources` | `{limits: {cpu: 1}, claims: [gpu]}` | Resources. |"},
		},
		{
			name:     "a mapping with comments inside gives a row for each key",
			values:   "tls:\n  ca:\n    # Its lifetime.\n    lifetime: 1h\n",
			wantRows: []string{"| `tls.ca.lifetime` | `1h` | Its lifetime. |"},
		},
		{
			name:   "such a mapping's own comment gives a row with no default",
			values: "# The image.\nimage:\n  # Its tag.\n  tag: \"\"\n",
			wantRows: []string{
				"| `image` |  | The image. |",
				"| `image.tag` | `\"\"` | Its tag. |",
			},
		},
		{
			name:   "a commented-out key above another",
			values: "pod:\n  # The user.\n  # uid: 1000\n  # The name.\n  name: web\n",
			wantRows: []string{
				"| `pod.uid` | unset | The user. |",
				"| `pod.name` | `web` | The name. |",
			},
		},
		{
			name:   "a commented-out key at the end of a mapping",
			values: "pod:\n  # The name.\n  name: web\n  # The user.\n  # uid: 1000\n\n# The level.\nlog: info\n",
			wantRows: []string{
				"| `pod.name` | `web` | The name. |",
				"| `pod.uid` | unset | The user. |",
				"| `log` | `info` | The level. |",
			},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			rows, err := valueRows(fstest.MapFS{"chart/values.yaml": {Data: []byte(test.values)}})
			require.NoError(t, err)
			assert.Equal(t, strings.Join(test.wantRows, "\n")+"\n", rows)
		})
	}
}

func TestValueRowsRejectsBadInput(t *testing.T) {
	tests := []struct {
		name      string
		values    string
		wantError string
	}{
		{
			name:      "a key with no comment",
			values:    "image:\n  # Its tag.\n  tag: v1\n  digest: abc\n",
			wantError: "image.digest has no comment",
		},
		{name: "invalid YAML", values: "image: [", wantError: "yaml: "},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := valueRows(fstest.MapFS{"chart/values.yaml": {Data: []byte(test.values)}})
			assert.ErrorContains(t, err, test.wantError)
		})
	}
}
