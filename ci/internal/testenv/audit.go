package testenv

import (
	"bytes"
	"encoding/json"
	"os"
)

// auditPolicy records what ServiceAccounts ask for, so that tests can count API calls.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts"]}]
`

// Call is one request that the API server received, as its audit log records it.
type Call struct {
	Verb       string
	RequestURI string
	User       struct{ Username string }
	ObjectRef  struct{ Resource, Subresource, Namespace, Name string }
}

// CallsBy returns the requests of one ServiceAccount so far.
func (p *ControlPlane) CallsBy(namespace, account string) ([]Call, error) {
	auditLog, err := os.ReadFile(p.file(auditLogFile))
	if err != nil {
		return nil, err
	}
	return parseAuditLog(auditLog, "system:serviceaccount:"+namespace+":"+account)
}

// parseAuditLog returns the requests of one user.
func parseAuditLog(auditLog []byte, username string) ([]Call, error) {
	// The API server may be in the middle of writing the last line.
	lastNewline := bytes.LastIndexByte(auditLog, '\n')
	completeLines := auditLog[:lastNewline+1]

	var calls []Call
	for line := range bytes.Lines(completeLines) {
		// Most lines belong to controllers, and searching one is much cheaper than decoding it.
		if !bytes.Contains(line, []byte(username)) {
			continue
		}
		var call Call
		if err := json.Unmarshal(line, &call); err != nil {
			return nil, err
		}
		if call.User.Username == username {
			calls = append(calls, call)
		}
	}
	return calls, nil
}
