package testenv

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCallsBy(t *testing.T) {
	const (
		get        = `{"verb":"get","user":{"username":"system:serviceaccount:ns:webhook"}}` + "\n"
		list       = `{"verb":"list","user":{"username":"system:serviceaccount:ns:webhook"}}` + "\n"
		longerName = `{"verb":"watch","user":{"username":"system:serviceaccount:ns:webhook-test"}}` + "\n"
		otherUser  = `{"verb":"patch","user":{"username":"system:serviceaccount:other:webhook"}}` + "\n"
		unfinished = `{"verb":"delete","user":{"username":"system:serviceaccount:ns:webhook"`
	)
	tests := []struct {
		name      string
		auditLog  string
		wantVerbs []string
	}{
		{name: "an empty log", auditLog: ""},
		{name: "calls in order", auditLog: get + list, wantVerbs: []string{"get", "list"}},
		{name: "an account in another namespace", auditLog: otherUser + get, wantVerbs: []string{"get"}},
		{name: "an account with a longer name", auditLog: longerName + get, wantVerbs: []string{"get"}},
		{name: "a last line that is still being written", auditLog: get + unfinished, wantVerbs: []string{"get"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			plane := &ControlPlane{Runner: Runner{Dir: t.TempDir()}}
			require.NoError(t, os.WriteFile(plane.file(auditLogFile), []byte(test.auditLog), 0o600))

			calls, err := plane.CallsBy("ns", "webhook")
			require.NoError(t, err)
			var verbs []string
			for _, call := range calls {
				verbs = append(verbs, call.Verb)
			}
			assert.Equal(t, test.wantVerbs, verbs)
		})
	}
}

func TestParseAuditLogReadsTheObject(t *testing.T) {
	const line = `{"verb":"get","requestURI":"/api/v1/namespaces/ns/pods/web/log","user":{"username":"me"},` +
		`"objectRef":{"resource":"pods","subresource":"log","namespace":"ns","name":"web"}}` + "\n"
	calls, err := parseAuditLog([]byte(line), "me")
	require.NoError(t, err)

	want := Call{Verb: "get", RequestURI: "/api/v1/namespaces/ns/pods/web/log"}
	want.User.Username = "me"
	want.ObjectRef.Resource = "pods"
	want.ObjectRef.Subresource = "log"
	want.ObjectRef.Namespace = "ns"
	want.ObjectRef.Name = "web"
	assert.Equal(t, []Call{want}, calls)
}

func TestParseAuditLogRejectsACorruptLine(t *testing.T) {
	_, err := parseAuditLog([]byte(`{"user":{"username":"me"`+"\n"), "me")
	assert.EqualError(t, err, "unexpected end of JSON input")
}
