package serving

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseCASet(t *testing.T) {
	older, err := newTestCASet(t, testTime, time.Hour).secretData()
	require.NoError(t, err)
	newer, err := newTestCASet(t, testTime.Add(time.Minute), time.Hour).secretData()
	require.NoError(t, err)
	both := slices.Concat(older["ca.crt"], newer["ca.crt"])

	tests := []struct {
		name       string
		bundle     []byte
		key        []byte
		wantCAs    int
		wantUsable bool
	}{
		{name: "empty"},
		{name: "key without a certificate", key: newer["ca.key"]},
		{name: "key of the last CA", bundle: both, key: newer["ca.key"], wantCAs: 2, wantUsable: true},
		{name: "key of an older CA", bundle: both, key: older["ca.key"], wantCAs: 2},
		{name: "damaged key", bundle: both, key: []byte("damaged"), wantCAs: 2},
		{name: "repeated CAs", bundle: slices.Concat(both, both), key: newer["ca.key"], wantCAs: 2, wantUsable: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			set := parseCASet(map[string][]byte{"ca.crt": test.bundle, "ca.key": test.key})

			assert.Len(t, set.bundle, test.wantCAs)
			assert.Equal(t, test.wantUsable, set.newest != nil)
		})
	}
}
