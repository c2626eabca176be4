package validate

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// checkOpenPaths finds a pattern that lets anyone read from every agent.
func (c *checker) checkOpenPaths() {
	key, isCause := c.keyFor("defaults.auth.openPaths")
	if !isCause || !sidecar.OpensEveryPath(c.settings.Defaults.Auth.OpenPaths) {
		return
	}
	c.findings.Add(finding.New(codes.BypassAll, c.subject(key),
		"it matches / or every path directly under it, so anyone may send those a GET without a token").
		WithFix("list only the public paths"))
}
