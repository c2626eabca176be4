package helm

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
)

func chartWith(templates map[string]string) *chart.Chart {
	c := &chart.Chart{Metadata: &chart.Metadata{Name: "c"}}
	for name, text := range templates {
		c.Templates = append(c.Templates, &chart.File{Name: "templates/" + name, Data: []byte(text)})
	}
	return c
}

func TestEveryTemplateButTheNotesIsAManifest(t *testing.T) {
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}-{{ .Capabilities.KubeVersion.Minor }}'}}"
	objects, err := Render(chartWith(map[string]string{"a.yml": configMap, "NOTES.txt": "a: b: c"}), nil, Install{Name: "r", KubeVersion: "1.30.0"})
	require.NoError(t, err)
	require.Len(t, objects, 1)
	assert.Equal(t, "r-30", objects[0].GetName())
}

func TestInvalidRenderedYAMLIsAnError(t *testing.T) {
	_, err := Render(chartWith(map[string]string{"a.yaml": "a: b: c"}), nil, Install{})
	require.ErrorContains(t, err, "c/templates/a.yaml:1")
}
