package validate

import (
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// checkPlainAgent finds the rules and routes that cannot work with the issuer, which only the engine can tell.
// It only warns, because an agent with client credentials may have another issuer.
func (c *checker) checkPlainAgent(injector *inject.Injector) {
	seen := sets.New[notice.Notice]()
	admit := func(key, namespace string, podLabels labels.Set) {
		encoded, _ := json.Marshal(corev1.Pod{ // A Pod always encodes, and decodes again.
			ObjectMeta: metav1.ObjectMeta{Name: "agent", Labels: labels.Merge(labels.Set{names.TypeLabel: names.Agent}, podLabels)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}},
		})
		pod, _ := patch.DecodePod(encoded)
		result := injector.Inject(inject.Request{Pod: pod, Namespace: namespace})
		for _, found := range slices.Concat(result.Reasons, result.Warnings) {
			if seen.Has(found) || found.Code != codes.SettingUnsupported && found.Code != codes.SettingIgnored {
				continue
			}
			seen.Insert(found)
			c.findings.Add(finding.New(found.Code, c.subject(key),
				"an agent with no settings of its own is "+string(result.Outcome)+", and is told: "+found.Cause).
				WithSeverity(finding.Warning).
				WithFix(found.Fix))
		}
	}

	// No override can name this namespace.
	admit("defaults.auth", "-", nil)
	for i, entry := range c.settings.Defaults.Overrides {
		if len(entry.Namespaces) > 0 {
			admit(overrideKey(i), entry.Namespaces[0], entry.Selector.MatchLabels)
		}
	}
}

// checkRulesAreKept finds an empty list of rules in an override. In an AgentRuntime the same text admits nobody.
func (c *checker) checkRulesAreKept() {
	key, _ := c.keyInOverride("defaults.auth.allow")
	value, _ := values.Get(c.values.User, strings.Split(key, "."))
	if rules, isList := value.([]any); !isList || len(rules) > 0 {
		return
	}
	c.findings.Add(finding.New(codes.RulesLifted, c.subject(key),
		"here [] means no rules, so it lifts any of the defaults and of earlier overrides, and lets every valid token in").
		WithFix("remove the key to keep those rules; to admit nobody, write allow: [] in an AgentRuntime"))
}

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

const (
	issuerKey  = "defaults.auth.issuer"
	profileKey = "defaults.profile"
)

// checkTokenIssuer finds an issuer that is missing, or that is a URL but probably not the one in the tokens.
// The schema and the server's parser reject one that is not a URL.
func (c *checker) checkTokenIssuer() {
	// A rejected issuer has been dropped, and is not missing.
	if c.hasFindingAbout(issuerKey) {
		return
	}
	issuer := c.settings.Defaults.Auth.Issuer
	if issuer == "" {
		c.checkIssuerMayBeEmpty()
		return
	}

	c.checkIssuerIsReachable()
	c.checkIssuerIsNotTheCluster()

	cause, likely := issuerMistake(issuer)
	if cause == "" {
		c.checkKeysCanBeFound()
		return
	}
	c.findings.Add(finding.New(codes.IssuerUnlikely, c.subject(issuerKey),
		cause+", and the proxy rejects every token whose iss claim is not exactly this text").
		WithFix("compare it with the iss claim of a token; it is probably " + likely))
}

// checkIssuerMayBeEmpty finds the settings under which an empty issuer is not the cluster, but the namespace's ConfigMap.
func (c *checker) checkIssuerMayBeEmpty() {
	if c.values.Problems.Has(finding.Error) {
		// It may be in the part of a file that could not be read.
		return
	}
	var cause string
	switch defaults := c.settings.Defaults; {
	case defaults.isProxySidecar():
		cause = "the proxy-sidecar profile"
	case defaults.Auth.OperatorCredentials:
		cause = "operatorCredentials"
	default:
		return
	}
	key, isCause := c.keyFor(issuerKey, profileKey, "defaults.auth.operatorCredentials")
	if !isCause {
		return
	}
	c.findings.Add(finding.New(codes.IssuerMissing, c.subject(key),
		"it is empty, so with "+cause+" no agent starts in a namespace that lacks the ConfigMap "+
			names.PlatformConfigMap).
		WithFix("set it to your tokens' iss claim, unless the platform makes that ConfigMap in each namespace"))
}

// checkKeysCanBeFound finds an issuer other than Keycloak for the proxy-sidecar profile, which has no discovery.
func (c *checker) checkKeysCanBeFound() {
	defaults := c.settings.Defaults
	if !defaults.isProxySidecar() || defaults.Auth.JWKSURL != "" || isKeycloak(defaults.Auth.Issuer) {
		return
	}
	key, isCause := c.keyFor(issuerKey, profileKey, "defaults.auth.jwksURL")
	if !isCause {
		return
	}
	c.findings.Add(finding.New(codes.IssuerUnlikely, c.subject(key),
		"it does not look like a Keycloak realm, and the proxy-sidecar profile looks for the keys at Keycloak's path").
		WithFix("set auth.jwksURL and auth.tokenURL beside it, or use the builtin profile, which discovers the keys"))
}

// checkIssuerIsNotTheCluster finds the cluster's usual name. Only an empty issuer keeps other namespaces out.
func (c *checker) checkIssuerIsNotTheCluster() {
	defaults := c.settings.Defaults
	isCluster := strings.HasPrefix(defaults.Auth.Issuer, "https://kubernetes.default.svc")
	if !isCluster || defaults.isProxySidecar() || len(defaults.Auth.Allow) > 0 {
		return
	}
	key, isCause := c.keyFor(issuerKey, profileKey, "defaults.auth.allow")
	if !isCause {
		return
	}
	c.findings.Add(finding.New(codes.IssuerUnlikely, c.subject(key),
		"the issuer is the cluster's own name, so a ServiceAccount of any namespace can call an agent that has no rules").
		WithFix("set auth.issuer and auth.jwksURL to empty texts, which admits only the agent's own namespace"))
}

func isKeycloak(issuer string) bool {
	return strings.Contains(issuer, "/realms/")
}

// checkIssuerIsReachable finds an issuer that names the user's own machine, as a port-forward's does.
func (c *checker) checkIssuerIsReachable() {
	auth := c.settings.Defaults.Auth
	parsed, err := url.Parse(auth.Issuer)
	if err != nil || auth.JWKSURL != "" {
		return
	}
	host := parsed.Hostname()
	// Kagenti's own examples use localtest.me, whose names all resolve to loopback.
	isLocalName := host == "localhost" || strings.HasSuffix(host, ".localhost") || strings.HasSuffix(host, ".localtest.me")
	if isLocalName || net.ParseIP(host).IsLoopback() {
		c.findings.Add(finding.New(codes.IssuerUnlikely, c.subject(issuerKey),
			fmt.Sprintf("in a Pod, %s is the Pod itself, so the proxy finds no signing keys there", host)).
			WithFix("set defaults.auth.jwksURL and defaults.auth.tokenURL to addresses that Pods can reach"))
	}
}

// issuerSuffixes start the parts that are often copied along with an issuer.
var issuerSuffixes = []struct {
	start string
	cause string
}{
	{start: "/.well-known/", cause: "it is the URL of a discovery document"},
	{start: "/protocol/openid-connect", cause: "it is the URL of one of the issuer's endpoints"},
	{start: "?", cause: "it has a query"},
	{start: "#", cause: "it has a fragment"},
}

// issuerMistake returns a likely mistake and the issuer without it. The cause is empty if there is none.
func issuerMistake(issuer string) (cause, likely string) {
	for _, suffix := range issuerSuffixes {
		if before, _, found := strings.Cut(issuer, suffix.start); found {
			return suffix.cause, strings.TrimRight(before, "/")
		}
	}
	for _, wrong := range []string{"/admin/realms/", "/realm/"} {
		if strings.Contains(issuer, wrong) {
			return "it has " + wrong + " where Keycloak's issuers have /realms/", strings.Replace(issuer, wrong, "/realms/", 1)
		}
	}
	if strings.Contains(issuer, "${") {
		return "it has a variable, which nothing expands", "the same with that variable's value"
	}
	// Other issuers, such as Auth0's, do end in a slash.
	if isKeycloak(issuer) && strings.HasSuffix(issuer, "/") {
		return "it ends in a slash, which Keycloak's issuers do not", strings.TrimRight(issuer, "/")
	}
	return "", issuer
}
