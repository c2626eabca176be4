package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// resolveAuth lays an AgentRuntime over the configuration. It refuses the Pod rather than leave out a field.
func (s *Settings) resolveAuth(runtime *v1alpha1.AgentRuntime, notices *notice.List) {
	s.Auth = s.Config.Auth
	s.Audience = cmp.Or(s.Auth.Audience, s.Namespace+"/"+s.Workload.Top().Name)

	s.RequiresAuth = annotated(s, names.RequireAuthAnnotation, false, parse.Bool, boolFix, notices)
	if s.RequiresAuth.Value && !runtime.HasAuth() {
		notices.Refuse(s.authMissing())
	} else {
		s.checkAuthVersion(runtime, notices)
	}
	if fault := AuthFault(runtime); fault != "" {
		notices.Refuse(notice.Notice{
			Code:  codes.InvalidAuth,
			Cause: fmt.Sprintf("AgentRuntime %s is invalid at %s", runtime.Name, fault),
			Fix:   "correct the AgentRuntime; the Pod's controller then tries again",
		})
		return
	}

	spec := &runtime.Spec
	if spec.Auth != nil {
		s.applyInbound(spec.Auth.Inbound)
		for _, route := range spec.Auth.Outbound {
			s.RuntimeRoutes = append(s.RuntimeRoutes, proxyconfig.Route{Route: route})
		}
	}
	// Helm and Kustomize drop an allow whose last rule is commented out, before the webhook can see it.
	if s.RequiresAuth.Value && len(s.runtimeKeys) > 0 && s.Auth.Allow == nil {
		notices.Warn(notice.Notice{
			Code:  codes.NoRules,
			Cause: "the Pod requires auth, and auth.inbound of AgentRuntime " + s.Runtime + " has no allow, so no rule limits its callers",
			Fix:   "give allow a rule, or [] to admit nobody; none if any valid token is meant to get in",
		})
	}
	if allowed := ptr.Deref(spec.Identity.AllowedAudiences, nil); len(allowed) > 0 {
		s.Auth.Audiences = slices.Concat(s.Auth.Audiences, allowed)
		s.runtimeKeys = append(s.runtimeKeys, "audiences")
	}
	if spec.Auth != nil || len(s.runtimeKeys) > 0 {
		s.EncodedRuntimeAuth = string(patch.Marshal([]any{spec.Auth, spec.Identity.AllowedAudiences}))
	}
}

// AuthFault returns the first field that refuses the AgentRuntime's Pods, as "PATH: what is wrong", or "".
// The CRD checks less than this, and one that someone else owns may check nothing.
func AuthFault(runtime *v1alpha1.AgentRuntime) string {
	var problems problem.Problems
	config.ValidateRuntimeAuth(&runtime.Spec, problem.Root(&problems).Child("spec"))
	if len(problems) > 0 {
		return problems[0].String()
	}
	return runtime.AuthError
}

func (s *Settings) authMissing() notice.Notice {
	reason := notice.Notice{Code: codes.AuthMissing, Cause: s.RequiresAuth.Source.String() + " is set, and "}
	if s.Runtime == "" {
		reason.Cause += fmt.Sprintf("no AgentRuntime targets %.330s yet", s.Workload.Top())
		reason.Fix = "create one with spec.auth, or correct its targetRef; the Pod's controller tries again"
	} else {
		reason.Cause += "AgentRuntime " + s.Runtime + " has no spec.auth"
		reason.Fix = "add it; if the manifest has it, the installed CRD may have dropped it, as helm kagenti doctor shows"
	}
	return reason
}

// checkAuthVersion holds a new Pod back from the old rules, since Helm upgrades a workload before its AgentRuntime.
func (s *Settings) checkAuthVersion(runtime *v1alpha1.AgentRuntime, notices *notice.List) {
	wanted, spelled := s.Keys.Annotation(v1alpha1.AuthVersionAnnotation)
	if wanted != "" && wanted != runtime.Annotations[v1alpha1.AuthVersionAnnotation] {
		notices.Refuse(notice.Notice{
			Code:  codes.AuthMissing,
			Cause: fmt.Sprintf("annotation %s is %.80q, and no AgentRuntime of the workload has that version yet", spelled, wanted),
			Fix:   "give the AgentRuntime the annotation " + v1alpha1.AuthVersionAnnotation + " with the same text; the Pod's controller tries again",
		})
	}
}

func (s *Settings) applyInbound(inbound *auth.Inbound) {
	if inbound == nil {
		return
	}
	if inbound.PublicURL != "" {
		s.Auth.PublicURL = inbound.PublicURL
		s.runtimeKeys = append(s.runtimeKeys, "publicURL")
	}
	if inbound.Audiences != nil {
		s.Auth.Audiences = inbound.Audiences
		s.runtimeKeys = append(s.runtimeKeys, "audiences")
	}
	if inbound.OpenPaths != nil {
		s.Auth.OpenPaths = inbound.OpenPaths
		s.runtimeKeys = append(s.runtimeKeys, "openPaths")
	}
	if inbound.PreserveHost != nil {
		s.Auth.PreserveHost = *inbound.PreserveHost
		s.runtimeKeys = append(s.runtimeKeys, "preserveHost")
	}
	if inbound.CORSPreflight != nil {
		s.Auth.CORSPreflight = *inbound.CORSPreflight
		s.runtimeKeys = append(s.runtimeKeys, "corsPreflight")
	}
	if inbound.Allow != nil {
		s.Auth.Allow = inbound.Allow
		s.runtimeKeys = append(s.runtimeKeys, "allow")
	}
}

// WarnAboutRulesForOtherIssuer is for rules that lock every caller out, though they look as if they let some in.
func (s *Settings) WarnAboutRulesForOtherIssuer(notices *notice.List) {
	warnUnlessAny := func(canMatch func(auth.Rule) bool, reason, fix string) {
		if len(s.Auth.Allow) > 0 && !slices.ContainsFunc(s.Auth.Allow, canMatch) {
			cause := "no rule in " + s.DescribeAuthKey("allow") + " can match, because " + reason
			notices.Warn(notice.Notice{Code: codes.SettingIgnored, Cause: cause, Fix: fix})
		}
	}
	switch {
	case s.TrustsCluster():
		warnUnlessAny(fitsServiceAccount, "the cluster is the issuer, and its tokens have no client, scopes or user",
			"add a rule with serviceAccounts, or set defaults.auth.issuer")
	// Any other issuer may be a cluster's public one.
	case s.Auth.Issuer == "" || strings.Contains(s.Auth.Issuer, "/realms/"):
		warnUnlessAny(func(rule auth.Rule) bool { return rule.ServiceAccounts == nil },
			"the issuer is Keycloak, whose tokens are no ServiceAccount's", "name the callers under clients")
	}
}

func fitsServiceAccount(rule auth.Rule) bool {
	isAccount := func(subject string) bool { return strings.HasPrefix(subject, "system:serviceaccount:") }
	fitsSubject := rule.Subjects == nil || slices.ContainsFunc(rule.Subjects, isAccount)
	return fitsSubject && rule.Clients == nil && rule.Scopes == nil
}

// DescribeAuthKey names a key of Auth, for a message, in the place where it was set.
func (s *Settings) DescribeAuthKey(key string) string {
	if slices.Contains(s.runtimeKeys, key) {
		return "auth.inbound." + key + " of AgentRuntime " + s.Runtime
	}
	return "defaults.auth." + key
}

// Audiences are those of which a token must name one, apart from the client ID.
func (s *Settings) Audiences() []string {
	audiences := append([]string{s.Audience}, s.Auth.Audiences...)
	if s.Auth.PublicURL != "" {
		audiences = append(audiences, s.Auth.PublicURL)
	}
	return parse.Union(audiences, nil)
}

// CanLogIn reports whether the proxy can prove itself to the issuer, and so exchange tokens.
func (s *Settings) CanLogIn() bool {
	return s.HasCredentials() || s.Auth.Identity == config.IdentityKubernetes
}

// addAuthEntries lists what an AgentRuntime can set, beside the open paths.
func (s *Settings) addAuthEntries(list *entryList) {
	if s.RequiresAuth.Value {
		list.add("requires auth", true, s.RequiresAuth.Source, nil)
	}
	for _, audience := range s.Auth.Audiences {
		list.add("further audience", audience, s.authSource("audiences"), func(c *config.Config) any { return c.Auth.Audiences })
	}
	list.add("public URL", s.Auth.PublicURL, s.authSource("publicURL"), func(c *config.Config) any { return c.Auth.PublicURL })
	if s.Auth.PreserveHost {
		list.add("preserve Host", true, s.authSource("preserveHost"), func(c *config.Config) any { return c.Auth.PreserveHost })
	}
	if s.Auth.CORSPreflight {
		list.add("CORS preflight", true, s.authSource("corsPreflight"), func(c *config.Config) any { return c.Auth.CORSPreflight })
	}

	if s.Auth.Allow != nil && len(s.Auth.Allow) == 0 {
		list.add("allow", "nobody", fromRuntime(s.Runtime), nil)
	}
	for _, rule := range s.Auth.Allow {
		list.add("allow", rule, s.authSource("allow"), func(c *config.Config) any { return c.Auth.Allow })
	}
	for _, route := range s.RuntimeRoutes {
		list.add("route", route, fromRuntime(s.Runtime), nil)
	}
	for _, route := range s.Auth.ProxyRoutes() {
		list.add("route", route, fromConfiguration, func(c *config.Config) any { return c.Auth.Routes })
		list.add("tokenURL of "+route.Destination.String(), route.TokenURL, fromConfiguration, func(c *config.Config) any { return c.Auth.Routes })
	}
}

func (s *Settings) authSource(key string) Source {
	if slices.Contains(s.runtimeKeys, key) {
		return fromRuntime(s.Runtime)
	}
	return fromConfiguration
}
