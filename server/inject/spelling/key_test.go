package spelling

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNameInKeyFindsTheName(t *testing.T) {
	for _, key := range []string{
		"kagenti.io/inject", "kagenti.io.inject", "kagenti.io_inject", "kagenti.io-inject", "kagenti.ioinject",
		"kagenti-io-inject", "kagenti_io/inject", "kagentiio/inject", "Kagenti.IO/inject", "kagenti/inject",
		"kagenti.inject", "kagenti-inject", "kagenti.oi/inject", "kagenti.com/inject", "kagent.io/inject",
		"kagneti.io.inject", "agenti.io/inject", "sidecar.kagenti.io/inject", "agent.kagenti.dev/inject",
	} {
		t.Run(key, func(t *testing.T) {
			name, ok := NameInKey(key, "kagenti")
			assert.True(t, ok)
			assert.Equal(t, "inject", name)
		})
	}
}

func TestNameInKeyLeavesOtherKeys(t *testing.T) {
	for _, key := range []string{
		"", ".", "/", "inject", "kagenti", "kagenti.io", "kagenti.io/", "kagent.dev/inject", "magenta.io/inject",
		"sidecar.istio.io/inject", "kagenti.example.com/inject", "example.com/kagenti-inject",
	} {
		t.Run(key, func(t *testing.T) {
			_, ok := NameInKey(key, "kagenti")
			assert.False(t, ok)
		})
	}
}

func TestOneEditApart(t *testing.T) {
	for word, want := range map[string]bool{
		"type": true, "TYPE": true, "typ": true, "ype": true, "types": true, "tipe": true, "tpye": true, "tyep": true,
		"": false, "ty": false, "name": false, "tpey": false, "typees": false, "ytep": false,
	} {
		t.Run(word, func(t *testing.T) {
			assert.Equal(t, want, OneEditApart(word, "type"))
			assert.Equal(t, want, OneEditApart("type", word))
		})
	}
}
