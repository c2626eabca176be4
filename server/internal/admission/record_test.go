package admission

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

func TestLogFieldsFromARequestAreCut(t *testing.T) {
	long := strings.Repeat("é", 10_000)
	tests := []struct {
		name   string
		review string
	}{
		{name: "uid", review: reviewWith("u1", long)},
		{name: "namespace", review: reviewWith("team1", long)},
		{name: "pod", review: reviewWith(`"p"`, `"`+long+`"`)},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var log bytes.Buffer

			post(newTestHandler(t, "{}", &fakeCluster{}, &log), names.InjectPath, test.review)

			assert.True(t, json.Valid(log.Bytes()))
			assert.Less(t, log.Len(), 2*maxLogMessageLength)
		})
	}
}

func TestTruncateKeepsWholeCharacters(t *testing.T) {
	assert.Equal(t, "éé", notice.Truncate("éé", 4))
	assert.Equal(t, "é...", notice.Truncate("éé", 3))
}
