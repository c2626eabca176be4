package keys

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	_ "golang.org/x/crypto/x509roots/fallback" // Our image has no file of public roots.

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Algorithms are those that a token may have. They are all asymmetric.
var Algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// ForIssuer returns an empty Keyring that knows where the issuer's keys are.
func ForIssuer(configured config.Issuer, getenv func(string) string) (*Keyring, error) {
	issuer, err := configured.Resolve(getenv)
	if err != nil {
		return nil, err
	}
	name := issuer.URL
	if issuer.Cluster != nil {
		if name, err = clusterName(issuer.Cluster); err != nil {
			return nil, err
		}
	}

	roots, err := Roots(issuer.CABundle)
	if err != nil {
		return nil, err
	}
	public := fetcher{client: NewIssuerClient(roots)}

	switch {
	case issuer.JWKSURL != "" && issuer.Cluster != nil:
		return New(name, Source{Fetch: ofCluster(public.from(issuer.JWKSURL, "check defaults.auth.jwksURL"), issuer.Cluster)}), nil
	case issuer.JWKSURL != "":
		fix := "check defaults.auth.jwksURL"
		if configured.JWKSURL == "" {
			fix = "check KEYCLOAK_URL and KEYCLOAK_REALM in the namespace's ConfigMap authbridge-config"
		}
		return New(name, Source{Fetch: public.from(issuer.JWKSURL, fix)}), nil
	case issuer.Cluster != nil:
		return clusterKeyring(name, issuer.Cluster, public, getenv)
	}
	return New(name, Source{Fetch: public.discovering(name)}), nil
}

func (f fetcher) from(address, fix string) FetchFunc {
	return func(ctx context.Context) ([]jose.JSONWebKey, error) {
		keys, err := f.keysAt(ctx, address)
		return keys, withFix(err, fix)
	}
}

func (f fetcher) discovering(issuer string) FetchFunc {
	return func(ctx context.Context) ([]jose.JSONWebKey, error) {
		keys, err := f.discoverKeys(ctx, issuer)
		return keys, withFix(err, "make defaults.auth.issuer the iss claim of your tokens, "+
			"and set defaults.auth.jwksURL if Pods reach the issuer at another address")
	}
}

// ofCluster takes only keys that include the one of the Pod's own token. Another issuer's would lock every caller out.
func ofCluster(fetch FetchFunc, cluster *config.Cluster) FetchFunc {
	return func(ctx context.Context) ([]jose.JSONWebKey, error) {
		keys, err := fetch(ctx)
		if err != nil {
			return nil, err
		}
		token, err := cluster.ReadToken()
		if err != nil {
			return nil, err
		}
		set := Set{Keys: keys}
		signed, err := jose.ParseSignedCompact(token, Algorithms)
		if err != nil || !set.HasSigned(signed) {
			return nil, errors.New("the keys at defaults.auth.jwksURL are not the cluster's; set defaults.auth.issuer beside it, or remove it")
		}
		return keys, nil
	}
}

// clusterName takes the iss claim of the Pod's own token, which the kubelet wrote.
func clusterName(cluster *config.Cluster) (string, error) {
	token, err := cluster.ReadToken()
	if err != nil {
		return "", err
	}
	var claims jwt.Claims
	parsed, err := jwt.ParseSigned(token, Algorithms)
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&claims) != nil || claims.Issuer == "" {
		return "", fmt.Errorf("%s is not a ServiceAccount token with an issuer; set defaults.auth.issuer", cluster.TokenFile)
	}
	return claims.Issuer, nil
}

func clusterKeyring(name string, cluster *config.Cluster, public fetcher, getenv func(string) string) (*Keyring, error) {
	host, port := getenv("KUBERNETES_SERVICE_HOST"), getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("the issuer is the cluster, and KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set")
	}
	// The jwks_uri in the cluster's discovery document is often out of a Pod's reach.
	address := "https://" + net.JoinHostPort(host, port) + "/openid/v1/jwks"
	sources := []Source{{Fetch: func(ctx context.Context) ([]jose.JSONWebKey, error) {
		return fetchFromAPIServer(ctx, address, cluster)
	}}}

	// A managed cluster may sign with a key that only its public issuer lists.
	if isHTTPS(name) && !strings.HasPrefix(name, "https://kubernetes.default") {
		sources = append(sources, Source{Fetch: public.discovering(name), IsOptional: true})
	}
	return New(name, sources...), nil
}

// fetchFromAPIServer reads both files each time, because the kubelet replaces them.
func fetchFromAPIServer(ctx context.Context, address string, cluster *config.Cluster) ([]jose.JSONWebKey, error) {
	token, err := cluster.ReadToken()
	if err != nil {
		return nil, err
	}
	ca, err := os.ReadFile(cluster.CAFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster's CA: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)

	keys, err := fetcher{client: newClient(roots), token: token}.keysAt(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%w; let the Pod reach the API server, and keep the "+
			"ClusterRoleBinding system:service-account-issuer-discovery, or set defaults.auth.issuer", err)
	}
	return keys, nil
}
