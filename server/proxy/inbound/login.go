package inbound

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
)

const metadataPrefix = "/.well-known/oauth-protected-resource"

// document is the metadata of RFC 9728.
type document struct {
	Resource             string   `json:"resource"`
	AuthorizationServers []string `json:"authorization_servers"`
	Scopes               []string `json:"scopes_supported,omitempty"`
	BearerMethods        []string `json:"bearer_methods_supported"`
}

// login tells an MCP client where to get a token. The zero value tells nothing.
type login struct {
	metadata    document
	metadataURL string
	// paths are where the proxy serves the metadata.
	paths []string
}

// newLogin takes nothing from a request, whose Host could send a client to another issuer.
func newLogin(c *config.Config, issuer string) login {
	// No client can log in at a cluster.
	if c.PublicURL == "" || c.Issuer.Cluster != nil {
		return login{}
	}
	public, _ := url.Parse(c.PublicURL) // config.Decode has parsed it.
	path := metadataPrefix
	if public.Path != "/" {
		path += public.EscapedPath()
	}
	return login{
		metadata: document{
			Resource:             c.PublicURL,
			AuthorizationServers: []string{issuer},
			Scopes:               firstScopes(c),
			BearerMethods:        []string{"header"},
		},
		metadataURL: public.Scheme + "://" + public.Host + path,
		// Clients differ in whether they keep a final slash.
		paths: []string{metadataPrefix, strings.TrimSuffix(path, "/")},
	}
}

// firstScopes returns those of one rule, since a client asks for all that it is told, and an issuer may refuse it some.
func firstScopes(c *config.Config) []string {
	for _, rule := range c.Allow {
		if len(rule.Scopes) > 0 {
			return rule.Scopes
		}
	}
	return nil
}

func (l *login) scope() string {
	return strings.Join(l.metadata.Scopes, " ")
}

// asksForMetadata includes a browser's preflight, which the header MCP-Protocol-Version causes.
func (l *login) asksForMetadata(r *http.Request) bool {
	return slices.Contains(l.paths, strings.TrimSuffix(rawPath(r), "/")) && (isPlainRead(r) || isPreflight(r))
}

// serveMetadata lets a page of any origin read the document, which is public.
func (l *login) serveMetadata(e *exchange) {
	e.Reason = resourceMetadata
	e.Header().Set("Access-Control-Allow-Origin", "*")
	if e.Request.Method == http.MethodOptions {
		// The wildcard does not cover Authorization.
		e.Header().Set("Access-Control-Allow-Headers", "*, Authorization")
		e.Header().Set("Access-Control-Allow-Methods", "GET, HEAD")
		e.WriteHeader(http.StatusNoContent)
		return
	}
	forward.WriteJSON(e, http.StatusOK, l.metadata)
}
