package values

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIsOurs(t *testing.T) {
	assert.True(t, IsOurs(Embedded()))
	assert.False(t, IsOurs(nil))

	renamed := Embedded()
	renamed.Metadata.Name = "other"
	assert.False(t, IsOurs(renamed))
}

func TestOnlyRenderAnywayAcceptsContradictions(t *testing.T) {
	v := loadString(t, "{fullnameOverride: hook, healthPort: 9443}")

	objects, err := v.RenderWithoutValidation("team")
	require.NoError(t, err)
	var names []string
	for _, object := range objects {
		names = append(names, object.Subject().Object)
	}
	assert.Contains(t, names, "Deployment team/hook")

	_, err = v.Render("team")
	assert.ErrorContains(t, err, "share a port")
}
