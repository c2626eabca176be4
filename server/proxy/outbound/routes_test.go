package outbound

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

func TestWhichNamesARouteMatches(t *testing.T) {
	const full = "tool.team1.svc.corp.local"
	for destination, want := range map[string]map[string]string{
		// Each host maps to the name that is dialed, or to nothing if it has no route.
		"tool": {
			"TOOL": "TOOL", "tool.team1": "tool.team1.svc", "tool.team1.svc": "tool.team1.svc", full: full, full + ".": full + ".",
			"tool.": "", "tool.team1.": "", "tool.team2": "", "tool.team2.svc": "", "tool.team1.svc.cluster.local": "",
			"tool.team1.svc.evil.example": "", "tools": "",
		},
		"Tool.Team1":                 {"tool": "tool.team1.svc", "tool.team1": "tool.team1", full: full},
		full:                         {"tool": "tool.team1.svc", "tool.team1.svc": "tool.team1.svc"},
		"tool.dev.svc":               {"tool.dev": "tool.dev.svc", "tool.dev.": "", "tool": ""},
		"*.team1.svc":                {"any": "any.team1.svc", "a.b.team1.svc": "", "localhost": "", "::1": "", "any.team2": "", "134744072": ""},
		"*.*.svc":                    {"tool.team2.svc": "tool.team2.svc", "tool.team1": "tool.team1.svc", "example.com": ""},
		"*.*.svc.corp.local":         {"tool.team2.svc": "tool.team2.svc", "nas.local": "", "web.corp": "", "web.svc": ""},
		"*.c*.svc":                   {"tool.crm.svc": "tool.crm.svc", "github.com": ""},
		"*.qa.svc":                   {"tool.qa": "tool.qa.svc"},
		`~.*\.svc|api\.example\.com`: {"github.com": "", "api.example.com": "api.example.com"},
		`~.*\.(dev|team\d)\.svc`:     {"tool.dev": "tool.dev.svc", "tool.team2": "tool.team2.svc"},
		"*":                          {"any": "any", "2001:db8::1": "", "0x8080808": "", "example.com": ""},
		"*.example.com": {
			"api.example.com.": "api.example.com.", "a.b.example.com": "", "example.com": "", "api.exampleXcom": "",
			"\u212A.example.com": "", "evil/.example.com": "",
		},
		"**.example.com":      {"a.b.example.com": "a.b.example.com", "example.com": ""},
		"10.0.0.1":            {"10.0.0.1": "10.0.0.1", "10.0.0.11": ""},
		`~a|a\.b|B\.c`:        {"a": "a", "A.B": "A.B", "b.c": "b.c", "a.evil": "", "evil-b.c": ""},
		`~.*\.team2\.svc\..*`: {"tool.team2": "tool.team2.svc", "tool.team2.svc": "tool.team2.svc", "tool": ""},
	} {
		configured := routeTo(destination)
		if pattern, isRegex := strings.CutPrefix(destination, "~"); isRegex {
			configured.Destination = auth.Destination{HostRegex: pattern}
		}
		routes, err := compileRoutes([]config.Route{configured})
		require.NoError(t, err)
		r := router{routes: routes, namespace: "team1", domain: "corp.local"}

		for host, wantDialed := range want {
			found, dialed := r.find(host)
			if found == nil {
				dialed = ""
			}
			assert.Equal(t, wantDialed, dialed, "the route %s and the host %s", destination, host)
		}
	}
}

func TestServiceHasOneRouteUnderEachName(t *testing.T) {
	routes, err := compileRoutes([]config.Route{routeTo("*.*.svc", "tools"), routeTo("*.team2.svc")})
	require.NoError(t, err)
	r := router{routes: routes, namespace: "team1", domain: defaultClusterDomain}

	for _, host := range []string{"tool.team2.svc", "tool.team2"} {
		found, dialed := r.find(host)
		assert.Equal(t, []string{"*.*.svc", "tool.team2.svc"}, []string{found.String(), dialed})
	}
}

func TestClusterDomain(t *testing.T) {
	for resolvConf, want := range map[string]string{
		"nameserver 10.0.0.10\nsearch team1.svc.corp.local svc.corp.local corp.local\n": "corp.local",
		"# search team1.svc.old\nsearch\tsvc.evil.example team1.svc.k8s.example.\n":     "k8s.example",
		"search corp.example": "cluster.local",
		"":                    "cluster.local",
	} {
		assert.Equal(t, want, clusterDomain(resolvConf, "team1"), resolvConf)
	}
}

const routesFile = `# The team's tools.
- host: maps
  target_audience: team1/maps
  token_scopes: openid tools
  token_url: https://issuer.example/token
- {host: "*.public.svc", action: passthrough}
`

func TestRoutesFileAsPeopleSaveIt(t *testing.T) {
	maps := routeTo("maps", "team1/maps")
	maps.Scopes = []string{"openid", "tools"}
	maps.TokenURL = "https://issuer.example/token"
	want, err := compileRoutes([]config.Route{maps, routeTo("*.public.svc")})
	require.NoError(t, err)

	for _, content := range []string{
		routesFile, "\ufeff" + strings.ReplaceAll(routesFile, "\n", "\r\n"), "---\n" + strings.Replace(routesFile, "- {", "---\n- {", 1) + "---\n",
	} {
		got, err := parseRoutesFile([]byte(content))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, content := range []string{"", "# None yet.\n", "[]"} {
		got, err := parseRoutesFile([]byte(content))
		require.NoError(t, err)
		assert.Empty(t, got)
	}
}

func TestMistakeInTheRoutesFileStopsTheStart(t *testing.T) {
	w := newWorld(t, nil)
	for content, want := range map[string]string{
		"- {host: a, passthrough: true}":            "line 1: field passthrough not found",
		"- {host: a, Target_Audience: b}":           "only the keys host, target_audience, token_scopes, token_url and action",
		"- {host: a, host: b, action: passthrough}": `"host" already defined`,
		"routes: []": "write a list",
		"- {host: a, target_audience: b, token_scopes: “c”}": `[0].token_scopes: "“c”" is not one scope`,
		"- {host: a}":                                      "[0].target_audience: is missing",
		"- {host: 'a:80', target_audience: b}":             `[0].host: "a:80" is not a host name`,
		"- {target_audience: b}":                           `[0].host: "" is not a host name`,
		"- {host: a, action: pass}":                        `[0].action: "pass" is not an action`,
		"- {host: a, target_audience: b, token_url: ftp:}": "[0].token_url: is not an http or https URL",
	} {
		w.config.Outbound.RoutesFile = fileWith(t, content)

		_, err := w.newProxy()

		require.ErrorContains(t, err, "routes.yaml in the ConfigMap authproxy-routes is invalid: ", content)
		assert.ErrorContains(t, err, want)
	}
}

func TestRoutesFileIsFollowedAndAMistakeClosesTheDoor(t *testing.T) {
	w := newWorld(t, nil)
	file := fileWith(t, "[{host: tool, action: passthrough}, {host: maps, action: passthrough}]")
	w.config.Outbound.RoutesFile = file
	w.config.Outbound.DefaultRoutes = []config.Route{routeTo("maps", "chart"), routeTo("news", "chart")}
	alice := w.start().token("alice", nil)
	audienceAt := func(host string) any { return w.post("http://"+host, alice).token()["aud"] }
	assert.Equal(t, []any{"team1/tool"}, audienceAt("tool"))
	assert.Equal(t, []any{"planner", "account"}, audienceAt("maps"))

	replaceFile(t, file, "[{host: maps, audience: b}]")
	w.proxy.reloadRoutes()

	for _, host := range []string{"maps", "news"} {
		got := w.post("http://"+host, alice)
		assert.Equal(t, []any{http.StatusForbidden, "routes-invalid"}, []any{got.Status, got.Reason})
	}
	assert.Equal(t, []any{"team1/tool"}, audienceAt("tool"))
	assert.Equal(t, seen{Host: "llm.example", Target: "/"}, w.post("http://llm.example", alice).seen)
	assert.Contains(t, w.proxy.Status().RoutesError, "field audience not found")

	replaceFile(t, file, "[{host: maps, target_audience: b}]")
	w.proxy.reloadRoutes()
	assert.Equal(t, []any{"b"}, audienceAt("maps"))
	assert.Empty(t, w.proxy.Status().RoutesError)

	require.NoError(t, os.Remove(file))
	w.proxy.reloadRoutes()
	assert.Equal(t, []any{"chart"}, audienceAt("maps"))
}
