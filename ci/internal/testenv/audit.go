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

// Call is one request that the API server received.
type Call struct {
	Verb       string
	RequestURI string
	User       struct{ Username string }
	ObjectRef  struct{ Resource, Subresource, Namespace, Name string }
}

// CallsBy returns the requests of one ServiceAccount so far.
func (p *ControlPlane) CallsBy(namespace, account string) ([]Call, error) {
	log, err := os.ReadFile(p.file("audit.log"))
	if err != nil {
		return nil, err
	}
	var calls []Call
	user := "system:serviceaccount:" + namespace + ":" + account
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		if !bytes.Contains(line, []byte(user)) {
			continue
		}
		var call Call
		if err := json.Unmarshal(line, &call); err != nil {
			return nil, err
		}
		if call.User.Username == user {
			calls = append(calls, call)
		}
	}
	return calls, nil
}
