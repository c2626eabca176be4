package config

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// This file judges who may call. The engine uses it on what users write, and the proxy on what it is given.

var (
	serviceAccountPattern = regexp.MustCompile(`^[a-z0-9-]+/([a-z0-9.-]+|\*)$`)
	// scopePattern is from RFC 6749, and keeps a scope safe in a challenge.
	scopePattern = regexp.MustCompile(`^[!#-\[\]-~]+$`)
)

// ValidateRules refuses an empty rule or field, which would match everyone.
func ValidateRules(rules []auth.Rule, at problem.Path) {
	for i := range rules {
		validateRule(&rules[i], at.Index(i))
	}
}

func validateRule(rule *auth.Rule, at problem.Path) {
	if rule.Clients == nil && rule.ServiceAccounts == nil && rule.Subjects == nil && rule.Scopes == nil && rule.Claims == nil {
		at.Reportf("is empty; give it clients, serviceAccounts, subjects, scopes or claims")
	}
	validateList(rule.Clients, at.Child("clients"), validateExactName)
	validateList(rule.ServiceAccounts, at.Child("serviceAccounts"), validateServiceAccount)
	validateList(rule.Subjects, at.Child("subjects"), validateExactName)
	validateList(rule.Scopes, at.Child("scopes"), validateScope)

	if rule.Claims != nil && len(rule.Claims) == 0 {
		at.Child("claims").Reportf(emptyField)
	}
	for _, claim := range slices.Sorted(maps.Keys(rule.Claims)) {
		ValidateName(claim, at.Child("claims"))
		values := append([]string{}, rule.Claims[claim]...) // A claim without values is empty, and not absent.
		validateList(values, at.Child("claims").Child(claim), ValidateName)
	}
}

const emptyField = "is empty; give it a value, or remove it"

// validateList accepts a list that is absent.
func validateList(list []string, at problem.Path, validateItem func(string, problem.Path)) {
	if list != nil && len(list) == 0 {
		at.Reportf(emptyField)
	}
	for i, item := range list {
		validateItem(item, at.Index(i))
	}
}

// ValidateName is for an audience, or other text that is compared with a token's.
func ValidateName(name string, at problem.Path) {
	switch {
	case name == "":
		at.Reportf(emptyField)
	case name != strings.TrimSpace(name):
		at.Reportf("%.80q starts or ends with white space; remove it", name)
	case strings.ContainsFunc(name, unicode.IsControl):
		at.Reportf("%.80q has a control character; remove it", name)
	}
}

func validateExactName(name string, at problem.Path) {
	ValidateName(name, at)
	if strings.HasSuffix(name, "*") {
		at.Reportf("%.80q would match only itself, since * is no wildcard here; list each name", name)
	}
}

func validateServiceAccount(account string, at problem.Path) {
	if !serviceAccountPattern.MatchString(account) {
		at.Reportf("%.80q is not a ServiceAccount; write NAMESPACE/NAME or NAMESPACE/*", account)
	}
}

// validateScope judges one scope.
func validateScope(scope string, at problem.Path) {
	if !scopePattern.MatchString(scope) {
		at.Reportf("%.80q is not one scope; list each on its own, without spaces, quotes or backslashes", scope)
	}
}

// ValidatePublicURL accepts an empty text. RFC 9728 allows no fragment, and clients drop a query.
func ValidatePublicURL(text string, at problem.Path) {
	if text == "" {
		return
	}
	parsed, err := url.Parse(text)
	isPlain := err == nil && parsed.String() == text && !strings.ContainsAny(text, "?#")
	if !isPlain || !IsHTTPURL(text) {
		at.Reportf("%.120q is not an http or https URL without a query; write it as in https://tools.example/mcp", text)
	}
}
