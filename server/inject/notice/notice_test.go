package notice

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestANoticeReadsAsCodeCauseAndFix(t *testing.T) {
	notice := Notice{Code: codes.HostNetwork, Cause: "it uses hostNetwork", Fix: "remove it"}
	assert.Equal(t, "[host-network] it uses hostNetwork. Fix: remove it", notice.String())
}

func TestOnlyARefusalRefuses(t *testing.T) {
	var list List
	list.Warn(Notice{Code: codes.NoAppPort})
	assert.False(t, list.Refused())
	list.Refuse(Notice{Code: codes.HostNetwork})
	assert.True(t, list.Refused())
}
