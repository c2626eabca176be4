package notice

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANoticeReadsAsCodeCauseAndFix(t *testing.T) {
	notice := Notice{Code: HostNetwork, Cause: "it uses hostNetwork", Fix: "remove it"}
	assert.Equal(t, "[host-network] it uses hostNetwork. Fix: remove it", notice.String())
}

func TestOnlyARefusalRefuses(t *testing.T) {
	var list List
	list.Warn(Notice{Code: TCPProbe})
	assert.False(t, list.Refused())
	list.Refuse(Notice{Code: HostNetwork})
	assert.True(t, list.Refused())
}

func TestCodesAreDistinctAndWellFormed(t *testing.T) {
	seen := map[Code]bool{}
	for _, code := range Codes() {
		assert.Regexp(t, `^[a-z]+(-[a-z]+)*$`, code)
		assert.False(t, seen[code], "%s is registered twice", code)
		seen[code] = true
	}
	assert.True(t, seen[OptedOut])
}
