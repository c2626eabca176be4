package webhooks

import (
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
)

// failedPost starts the API server's error for a call. The word in its URL must not be taken for a timeout.
const failedPost = `failed to call webhook: Post "https://server.a.svc:443/?timeout=10s": `

func TestFailedCallFix(t *testing.T) {
	tests := map[string]string{
		"x509: certificate is valid for a, not b":                            "issue a certificate for server.kagenti.svc",
		"x509: certificate has expired or is not yet valid: now is after x":  "renew the serving certificate",
		"x509: certificate has expired or is not yet valid: now is before x": "compare the clocks",
		"x509: certificate signed by unknown authority":                      "does not trust the certificate",
		"the server could not find the requested resource":                   "answers 404",
		"no endpoints available":                                             "no server is listening",
		"context deadline exceeded":                                          "open the firewall",
		"Client.Timeout exceeded":                                            "open the firewall",
		"remote error: tls: certificate required":                            "give the API server a client certificate",
		"EOF":                            "accepts the connection and closes it",
		"read: connection reset by peer": "accepts the connection and closes it",
		"an error on the server":         "read the server's log",
	}
	ours := NewSnapshot(t, Installed()).Install.Webhook
	for message, want := range tests {
		remedy := FailedCallFix(ours, failedPost+message)([]*cluster.Webhook{ours})

		assert.Contains(t, remedy.Advice, want)
		assert.NotContains(t, remedy.Command, "delete", "without our webhook, agents would start unprotected")
	}
}
