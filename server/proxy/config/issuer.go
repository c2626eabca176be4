package config

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
)

// Issuer says who signs the tokens. Exactly one of URL, FromNamespace and Cluster is set.
type Issuer struct {
	// URL is the iss claim of the tokens.
	URL string `json:"url,omitempty"`
	// FromNamespace takes a Keycloak realm from the variables in NamespaceKeys.
	FromNamespace bool     `json:"fromNamespace,omitempty"`
	Cluster       *Cluster `json:"cluster,omitempty"`

	// JWKSURL and TokenURL replace what discovery gives.
	JWKSURL  string `json:"jwksURL,omitempty"`
	TokenURL string `json:"tokenURL,omitempty"`
	// CABundle is PEM roots for the issuer, beside the public ones.
	CABundle string `json:"caBundle,omitempty"`
}

// Cluster makes the API server the issuer, so that callers present ServiceAccount tokens.
type Cluster struct {
	// Namespace is the one whose ServiceAccounts are let in when there are no rules.
	// Anyone who can create a Pod can get a token for any audience.
	Namespace string `json:"namespace"`
	// TokenFile and CAFile are the proxy's own means to read the API server's keys.
	TokenFile string `json:"tokenFile"`
	CAFile    string `json:"caFile"`
}

// ReadToken returns the proxy's own token for the API server.
func (c *Cluster) ReadToken() (string, error) {
	token, err := ReadCredential(c.TokenFile)
	if err != nil {
		return "", fmt.Errorf("cannot read the proxy's ServiceAccount token: %w", err)
	}
	return token, nil
}

// The keys of the platform's ConfigMap in each namespace, which reach the proxy as variables of the same names.
const (
	IssuerKey        = "ISSUER"
	KeycloakURLKey   = "KEYCLOAK_URL"
	KeycloakRealmKey = "KEYCLOAK_REALM"
)

// NamespaceKeys lists those keys.
var NamespaceKeys = []string{IssuerKey, KeycloakURLKey, KeycloakRealmKey}

// Where a realm's keys are, and where it gives tokens, under its URL.
const (
	KeycloakKeysPath  = "/protocol/openid-connect/certs"
	KeycloakTokenPath = "/protocol/openid-connect/token"
)

var realmName = regexp.MustCompile(`^[^\s"\\/]+$`)

// IsValidNamespaceValue judges the value of one of NamespaceKeys.
func IsValidNamespaceValue(key, value string) bool {
	if key == KeycloakRealmKey {
		return realmName.MatchString(value)
	}
	return IsHTTPURL(value)
}

// Resolve turns FromNamespace into a URL, a JWKSURL and a TokenURL. It returns any other issuer as it is.
func (i Issuer) Resolve(getenv func(string) string) (Issuer, error) {
	if !i.FromNamespace {
		return i, nil
	}
	for _, key := range NamespaceKeys {
		if !IsValidNamespaceValue(key, getenv(key)) {
			return Issuer{}, fmt.Errorf("%s is %.80q; in the namespace's ConfigMap authbridge-config, "+
				"make %s and %s plain http or https URLs and %s a name", key, getenv(key), IssuerKey, KeycloakURLKey, KeycloakRealmKey)
		}
	}
	// The platform's issuer is a public URL, which Pods often cannot reach.
	realm := strings.TrimRight(getenv(KeycloakURLKey), "/") + "/realms/" + url.PathEscape(getenv(KeycloakRealmKey))
	return Issuer{
		URL:      getenv(IssuerKey),
		JWKSURL:  cmp.Or(i.JWKSURL, realm+KeycloakKeysPath),
		TokenURL: cmp.Or(i.TokenURL, realm+KeycloakTokenPath),
		CABundle: i.CABundle,
	}, nil
}

func (i Issuer) validate() error {
	kinds := 0
	for _, isSet := range []bool{i.URL != "", i.FromNamespace, i.Cluster != nil} {
		if isSet {
			kinds++
		}
	}
	if kinds != 1 {
		return errors.New("issuer must have exactly one of url, fromNamespace and cluster")
	}
	if c := i.Cluster; c != nil && (c.Namespace == "" || c.TokenFile == "" || c.CAFile == "") {
		return errors.New("issuer.cluster must have namespace, tokenFile and caFile")
	}
	for _, address := range []string{i.URL, i.JWKSURL, i.TokenURL} {
		if address != "" && !IsHTTPURL(address) {
			return fmt.Errorf("issuer has %.120q, which is not an http or https URL", address)
		}
	}
	if _, err := CleanCABundle(i.CABundle); err != nil {
		return fmt.Errorf("issuer.caBundle %w", err)
	}
	return nil
}

// IsHTTPURL reports whether the text is the URL of an issuer or of one of its endpoints.
func IsHTTPURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, " \"\\") {
		return false
	}
	isHTTP := parsed.Scheme == "http" || parsed.Scheme == "https"
	// The URL ends up in every Pod, so it must not hold a password.
	return isHTTP && parsed.Hostname() != "" && parsed.User == nil
}

// maxCABundleSize leaves room in Variable, which Linux limits to 128 KiB.
const maxCABundleSize = 64 << 10

// CleanCABundle returns only the certificates of a PEM file, without comments, carriage returns or byte order marks.
// Its error completes a sentence that starts with the bundle's name.
func CleanCABundle(bundle string) (string, error) {
	if len(bundle) > maxCABundleSize {
		return "", fmt.Errorf("has %d bytes, and its limit is 64 KiB; give only the issuer's CA, since the public ones are built in", len(bundle))
	}
	var clean strings.Builder
	certificates := 0
	block, rest := pem.Decode([]byte(strings.ReplaceAll(bundle, "\ufeff", "")))
	for ; block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return "", fmt.Errorf("has a %.40q block, and every agent Pod would show it; give only certificates", block.Type)
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return "", fmt.Errorf("has a certificate that cannot be read (%w); copy it again", err)
		}
		clean.Write(pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes}))
		certificates++
	}
	// pem.Decode passes over a damaged block in silence.
	if certificates != strings.Count(bundle, "-----BEGIN") || certificates == 0 && bundle != "" {
		return "", errors.New("is not whole PEM; give the file's content in UTF-8, with -----BEGIN CERTIFICATE----- on a line of its own")
	}
	return clean.String(), nil
}

// ReadCredential returns the text of a mounted file. Call it for each use, because the kubelet replaces the file.
func ReadCredential(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if text == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return text, nil
}
