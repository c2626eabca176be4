package testenv

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestObjects(t *testing.T) {
	const (
		pod    = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n"
		secret = "{apiVersion: v1, kind: Secret, metadata: {name: key}}\n"
	)
	tests := []struct {
		name     string
		manifest string
		want     []string
	}{
		{name: "nothing", manifest: ""},
		{name: "flow style", manifest: secret, want: []string{"Secret/key"}},
		{name: "two documents", manifest: pod + "---\n" + secret, want: []string{"Pod/web", "Secret/key"}},
		{name: "empty documents", manifest: "---\n# Source: a.yaml\n---\n" + pod + "---\n", want: []string{"Pod/web"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			objects, err := ParseManifest(test.manifest)
			require.NoError(t, err)
			var names []string
			for _, object := range objects {
				names = append(names, object.GetKind()+"/"+object.GetName())
			}
			assert.Equal(t, test.want, names)
		})
	}
}

func TestObjectsRejectsBadInput(t *testing.T) {
	tests := []struct {
		name      string
		manifest  string
		wantError string
	}{
		{name: "invalid YAML", manifest: "kind: [Pod", wantError: "yaml"},
		{name: "no kind", manifest: "metadata: {name: web}", wantError: "'Kind' is missing"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := ParseManifest(test.manifest)
			assert.ErrorContains(t, err, test.wantError)
		})
	}
}
