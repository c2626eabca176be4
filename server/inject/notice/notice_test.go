package notice

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

func TestANoticeReadsAsCodeCauseAndFix(t *testing.T) {
	notice := Notice{Code: names.HostNetwork, Cause: "it uses hostNetwork", Fix: "remove it"}
	assert.Equal(t, "[host-network] it uses hostNetwork. Fix: remove it", notice.String())
}

func TestOnlyARefusalRefuses(t *testing.T) {
	var list List
	list.Warn(Notice{Code: names.NoAppPort})
	assert.False(t, list.Refused())
	list.Refuse(Notice{Code: names.HostNetwork})
	assert.True(t, list.Refused())
}

func TestCodesAreDistinctAndWellFormed(t *testing.T) {
	seen := map[names.Code]bool{}
	for _, code := range names.Codes() {
		assert.Regexp(t, `^[a-z]+(-[a-z]+)*$`, code)
		assert.False(t, seen[code], "%s is registered twice", code)
		seen[code] = true
	}
	assert.True(t, seen[names.OptedOut])
}
