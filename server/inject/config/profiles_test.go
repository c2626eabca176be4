package config

import (
	"encoding/json"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// newCertificates returns a server's certificate and its CA's, and the server's private key, as PEM.
func newCertificates(t *testing.T) (certificates, key string) {
	chain, private, err := cert.GenerateSelfSignedCertKey("issuer.example", nil, nil)
	require.NoError(t, err)
	return string(chain), string(private)
}

func withCABundle(t *testing.T, bundle string) string {
	quoted, err := json.Marshal(bundle)
	require.NoError(t, err)
	return "auth: {caBundle: " + strings.ReplaceAll(string(quoted), "\ufeff", `\uFEFF`) + "}"
}

func TestEachProfileRefusesWhatOnlyTheOtherHonours(t *testing.T) {
	certificates, _ := newCertificates(t)
	const (
		builtin      = "builtin"
		proxySidecar = "proxy-sidecar"
	)
	tests := []struct {
		setting, refusedBy, wantPath string
	}{
		{setting: "auth: {routes: [{host: a, targetAudience: a, tls: true}]}", refusedBy: proxySidecar, wantPath: "auth.routes"},
		{setting: "auth: {allow: [{clients: [a]}]}", refusedBy: proxySidecar, wantPath: "auth.allow"},
		{setting: "auth: {publicURL: 'https://a/mcp'}", refusedBy: proxySidecar, wantPath: "auth.publicURL"},
		{setting: "auth: {preserveHost: true}", refusedBy: proxySidecar, wantPath: "auth.preserveHost"},
		{setting: "auth: {corsPreflight: true}", refusedBy: proxySidecar, wantPath: "auth.corsPreflight"},
		{setting: "auth: {identity: kubernetes, issuer: 'https://a'}", refusedBy: proxySidecar, wantPath: "auth.identity"},
		{setting: "auth: {identity: spiffe}", refusedBy: builtin, wantPath: "auth.identity"},
		{setting: "auth: {mtls: permissive}", refusedBy: builtin, wantPath: "auth.mtls"},
		{setting: "auth: {mtls: strict}", refusedBy: builtin, wantPath: "auth.mtls"},
		{
			setting:   "resources: {authbridgeProxy: {requests: {memory: 8Mi}, limits: {memory: 23Mi}}}",
			refusedBy: builtin,
			wantPath:  "resources.authbridgeProxy.limits.memory",
		},
		{setting: withCABundle(t, certificates), refusedBy: proxySidecar, wantPath: "auth.caBundle"},
		{setting: "auth: {openPaths: []}", refusedBy: proxySidecar, wantPath: "auth.openPaths"},
		{setting: "proxy: {healthPort: 9091}", refusedBy: proxySidecar, wantPath: "proxy.healthPort"},
	}
	for _, test := range tests {
		for _, profile := range []string{builtin, proxySidecar} {
			t.Run(test.wantPath+" in "+profile, func(t *testing.T) {
				_, err := Parse([]byte("{profile: " + profile + ", " + test.setting + "}"))
				if profile != test.refusedBy {
					require.NoError(t, err)
					return
				}
				var problems problem.Problems
				require.ErrorAs(t, err, &problems)
				require.Len(t, problems, 1)
				assert.Equal(t, test.wantPath, problems[0].Path)
				assert.Contains(t, problems[0].Message, "the "+profile+" profile")
			})
		}
	}
}

func TestAMistakeInTheRulesFailsTheFile(t *testing.T) {
	for written, want := range map[string]string{
		"allow: null":                               "auth.allow: has no value",
		"allow: [null]":                             "auth.allow[0]: has no value",
		"allow: [{}]":                               "auth.allow[0]: is empty",
		"allow: [{clients: [a], scope: [b]}]":       "auth.allow[0].scope: unknown key",
		"allow: [{clients: null, scopes: [b]}]":     "auth.allow[0].clients: has no value",
		"allow: [{clients: [], scopes: [b]}]":       "auth.allow[0].clients: is empty",
		"allow: [{claims: {a: null}, scopes: [b]}]": "auth.allow[0].claims.a: is empty",
		"identity: kubernetes":                      "auth.identity: kubernetes needs the issuer's URL",
	} {
		_, err := Parse([]byte("auth: {" + written + "}"))
		assert.ErrorContains(t, err, want, written)
	}
}

func TestTheDefaultOpenPathsMayComeInAnyOrder(t *testing.T) {
	_, err := Parse([]byte("{profile: proxy-sidecar, auth: {openPaths: [/.well-known/**, /livez, /readyz, /healthz]}}"))
	assert.NoError(t, err)
}

func TestACABundleAsPeopleSaveIt(t *testing.T) {
	certificates, _ := newCertificates(t)
	first, _ := pem.Decode([]byte(certificates))
	one := string(pem.EncodeToMemory(first))
	for name, test := range map[string]struct{ saved, want string }{
		"plain":                  {saved: certificates, want: certificates},
		"CRLF":                   {saved: strings.ReplaceAll(certificates, "\n", "\r\n"), want: certificates},
		"no last newline":        {saved: strings.TrimSpace(certificates), want: certificates},
		"files with a BOM each":  {saved: "\ufeff" + one + "\ufeff" + one, want: one + one},
		"comments":               {saved: "# $(Our) CA\nsubject=CN = é\n" + one + "\n# The old one\n" + one + "the end", want: one + one},
		"spaces after each line": {saved: strings.ReplaceAll(one, "\n", " \n"), want: one},
	} {
		t.Run(name, func(t *testing.T) {
			config, err := Parse([]byte(withCABundle(t, test.saved)))
			require.NoError(t, err)
			assert.Equal(t, test.want, config.Auth.CABundle)
		})
	}
}

func TestABadCABundleIsRefused(t *testing.T) {
	certificates, key := newCertificates(t)
	lines := strings.SplitAfter(certificates, "\n")
	for name, test := range map[string]struct{ saved, want string }{
		"with the private key":         {saved: certificates + key, want: "PRIVATE KEY"},
		"with half of the private key": {saved: certificates + key[:200], want: "not whole PEM"},
		"cut off in the second":        {saved: certificates[:len(certificates)-100], want: "not whole PEM"},
		"a line is missing":            {saved: strings.Replace(certificates, lines[3], "", 1), want: "cannot be read"},
		"folded into one line":         {saved: strings.ReplaceAll(certificates, "\n", " "), want: "not whole PEM"},
		"the file's name":              {saved: "ca.crt", want: "not whole PEM"},
		"every public root":            {saved: strings.Repeat(certificates, 60), want: "limit is 64 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse([]byte(withCABundle(t, test.saved)))
			require.ErrorContains(t, err, "auth.caBundle: ")
			require.ErrorContains(t, err, test.want)
			assert.NotContains(t, err.Error(), key[40:80], "the error goes into logs")
		})
	}
}
