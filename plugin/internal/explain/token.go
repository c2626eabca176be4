package explain

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
	proxykeys "github.com/kagenti/kagenti-webhook/server/proxy/keys"
	proxytoken "github.com/kagenti/kagenti-webhook/server/proxy/token"
)

// This file tells what the built-in proxy would do with one token. Nothing that it returns repeats the token.

// MaxTokenFileSize leaves room for a token endpoint's whole answer, in UTF-16.
const MaxTokenFileSize = 256 << 10

const tokenQuotes = "\"'`“”‘’"

var (
	headerPrefix = regexp.MustCompile(`(?i)^(authorization\s*:[\s"']*)?(bearer([\s"']+|$))?`)
	// tokenText has the characters of a bearer token, from RFC 6750.
	tokenText = regexp.MustCompile(`^[\w.~+/=-]+$`)
)

// ReadToken takes a token alone, in quotes, in an Authorization header or in a token endpoint's answer, on any number of lines.
func ReadToken(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxTokenFileSize+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the token: %w", err)
	}
	if len(data) > MaxTokenFileSize {
		return "", fmt.Errorf("the token file is over the limit of %d KiB; save only the access token in it", MaxTokenFileSize>>10)
	}
	errNotText := errors.New("the token file has characters that no token has; save only the access token in it, as UTF-8")
	data, err = manifests.ReadText(manifests.Stdin, bytes.NewReader(data))
	if err != nil {
		return "", errNotText
	}

	text := unquoteToken(string(data))
	if strings.HasPrefix(text, "{") {
		if text, err = accessTokenIn(text); err != nil {
			return "", err
		}
	}
	text = unquoteToken(headerPrefix.ReplaceAllString(text, ""))
	// A terminal may have wrapped it.
	text = strings.Join(strings.Fields(text), "")

	// jq prints null for a field that is missing.
	if text == "" || text == "null" {
		return "", errors.New("the token file has no token; check that the command which wrote it worked, and save the access token in it")
	}
	if !tokenText.MatchString(text) {
		return "", errNotText
	}
	return text, nil
}

func unquoteToken(text string) string {
	return strings.TrimSpace(strings.Trim(strings.TrimSpace(text), tokenQuotes))
}

// accessTokenIn drops the decoder's error, which may quote the text.
func accessTokenIn(answer string) (string, error) {
	var fields struct {
		AccessToken string `json:"access_token"`
	}
	// A wrapped line may break inside a string.
	decoder := json.NewDecoder(strings.NewReader(strings.ReplaceAll(answer, "\n", "")))
	if decoder.Decode(&fields) != nil {
		return "", errors.New("the token file is not a token endpoint's whole JSON answer; save it again, or only its access_token")
	}
	if fields.AccessToken == "" {
		return "", errors.New("the token file is JSON without access_token; save only the token, or look in it for the issuer's error")
	}
	return fields.AccessToken, nil
}

// TokenProxy is what is known of the proxy that a token is meant for. Only Config is required.
type TokenProxy struct {
	Config *proxyconfig.Config
	// Status and Keys are a running proxy's answers.
	Status *proxyconfig.Status
	Keys   *jose.JSONWebKeySet
	// Issuer is the name of the cluster's or the namespace's issuer. It is used if neither Status nor Config has one.
	Issuer string
}

// TokenOutcome is what the proxy would do with a token.
type TokenOutcome string

// The outcomes. A token is accepted only if it has passed every check.
const (
	TokenAccepted TokenOutcome = "accepted"
	TokenRefused  TokenOutcome = "refused"
	TokenUnknown  TokenOutcome = "unknown"
)

// TokenVerdict is the result of CheckToken. Its fields are the JSON output.
type TokenVerdict struct {
	Verdict TokenOutcome `json:"verdict"`
	// Pod is the one whose proxy was asked about. It is empty for a Pod that does not exist yet.
	Pod string `json:"pod,omitempty"`
	// Reason is that of the first check that failed. The proxy may give that of an earlier one that is unknown here.
	Reason            proxytoken.Reason `json:"reason,omitempty"`
	SignatureVerified bool              `json:"signatureVerified"`
	Checks            []Step            `json:"checks"`
	// Fix is for that check or, if none failed, for the first unknown one.
	Fix string `json:"fix,omitempty"`
}

// CheckToken runs the proxy's own checks on a token. It sends nothing anywhere.
func CheckToken(token string, proxy TokenProxy, now time.Time) TokenVerdict {
	inspection := proxytoken.Inspect(token, proxy.expected(), now)
	verdict := TokenVerdict{Verdict: TokenAccepted}
	for _, result := range inspection.Results {
		if result.Check == proxytoken.SignatureCheck && result.Refusal != nil && proxy.mayLackKey(inspection, now) {
			result.Refusal = nil
			result.IsUndecided = true
		}
		step := Step{Name: string(result.Check), Verdict: Pass, Detail: proxy.describe(result)}
		switch {
		case result.Refusal != nil:
			step.Verdict = Stop
			if verdict.Verdict != TokenRefused {
				verdict.Verdict = TokenRefused
				verdict.Reason = result.Refusal.Reason
				verdict.Fix = proxy.fixFor(result.Refusal)
			}
		case result.IsUndecided:
			step.Verdict = Unknown
			if verdict.Verdict == TokenAccepted {
				verdict.Verdict = TokenUnknown
				verdict.Fix = proxy.fixForUnknown(result.Check)
			}
		case result.Check == proxytoken.SignatureCheck:
			verdict.SignatureVerified = true
		}
		verdict.Checks = append(verdict.Checks, step)
	}
	if verdict.Reason == proxytoken.WrongIssuer && verdict.SignatureVerified {
		verdict.Fix = "one of the proxy's keys signed the token, so if its iss is your issuer's name, put that into " +
			proxy.issuerSetting() + " and restart the agents"
	}
	return verdict
}

func (p TokenProxy) expected() proxytoken.Expected {
	expected := proxytoken.Expected{
		Issuer:           cmp.Or(p.Config.Issuer.URL, p.Issuer),
		Audiences:        p.Config.Audiences,
		HasMoreAudiences: p.lacksClientID(),
		Policy:           proxytoken.PolicyOf(p.Config),
	}
	if p.Keys != nil {
		expected.Keys = &proxykeys.Set{Keys: p.Keys.Keys}
	}
	if p.Status == nil {
		return expected
	}
	expected.Issuer = p.Status.Issuer
	expected.Audiences = p.Status.Audiences
	if p.Status.Keys == 0 {
		expected.Keys = &proxykeys.Set{}
	}
	return expected
}

func (p TokenProxy) lacksClientID() bool {
	return p.Status == nil && p.Config.ClientIDFile != ""
}

// mayLackKey is true of a token whose key the issuer may have added since the proxy's last fetch.
// The proxy fetches the keys again before it refuses such a token.
func (p TokenProxy) mayLackKey(token *proxytoken.Inspection, now time.Time) bool {
	if p.Status == nil || p.Status.LastError != "" {
		return false
	}
	if token.KeyID != "" && len(p.Keys.Key(token.KeyID)) > 0 {
		return false
	}
	fetched := now.Add(-time.Duration(p.Status.KeysAgeSeconds) * time.Second)
	return token.IssuedAt.After(fetched)
}

// describe gives both values of a check.
func (p TokenProxy) describe(result proxytoken.Result) string {
	switch {
	case result.Check == proxytoken.KeysCheck:
		return "the proxy has none of the issuer's signing keys, and needs one"
	case result.Values == nil && result.IsUndecided:
		return "not checked, since the token cannot be read"
	case result.Check == proxytoken.RulesCheck:
		return p.describeRules(result)
	}

	first := result.Values[0]
	wants := quoteValues(first.Wants, " or ")
	switch result.Check {
	case proxytoken.FormCheck:
		return describeTokenForm(result)
	case proxytoken.AlgorithmCheck:
		wants = "one of " + strings.Join(first.Wants, ", ")
	case proxytoken.IssuerCheck:
		if result.IsUndecided {
			wants = "that of " + p.issuerOwner() + ", which is not known here"
		}
	case proxytoken.SignatureCheck:
		return describeTokenSignature(result)
	case proxytoken.TypeCheck:
		wants = "an access token that is not bound to a key by cnf"
	case proxytoken.ClaimsCheck:
		wants = "exp, and no control character or outer space in the others"
	case proxytoken.TimeCheck:
		wants = fmt.Sprintf("exp after %s, and nbf and iat before it, give or take %s", first.Wants[0], proxytoken.ClockSkew)
	case proxytoken.AudienceCheck:
		if p.lacksClientID() {
			wants += " or its client ID, which is not known here"
		}
	}
	return "the token has " + describeTokenFields(result.Values) + "; the proxy wants " + wants
}

func describeTokenForm(result proxytoken.Result) string {
	size := result.Values[0]
	has := size.Has[0] + " bytes"
	if result.Refusal != nil && result.Refusal.Reason == proxytoken.Malformed {
		has += ", and is not a signed JWT with claims of the standard types"
	}
	return "the token has " + has + "; the proxy wants a signed JWT of at most " + size.Wants[0] + " bytes"
}

func describeTokenSignature(result proxytoken.Result) string {
	has := "the token has " + describeTokenFields(result.Values)
	keyIDs := result.Values[0].Wants
	if keyIDs == nil {
		return "not verified: " + has + "; no keys of the proxy are at hand"
	}
	both := has + "; the proxy has the keys " + quoteValues(keyIDs, ", ")
	switch {
	case result.IsUndecided:
		return "not verified: " + both + ", which it fetched before the token was issued"
	case result.Refusal != nil:
		return both + ", and none of them signed it"
	}
	return both + ", and one of them signed it"
}

func (p TokenProxy) describeRules(result proxytoken.Result) string {
	if result.Values == nil && result.Refusal != nil {
		return result.Refusal.Detail
	}
	if result.Values == nil {
		return "the proxy has no rules, so every valid token gets in"
	}
	var fields []string
	for _, value := range result.Values {
		wants := quoteValues(value.Wants, " or ")
		_, field, _ := strings.Cut(value.Field, ".")
		if field == "scopes" {
			wants = quoteValues(value.Wants, " and ")
		}
		if field == "serviceAccounts" && p.Config.Issuer.Cluster == nil {
			wants += ", in the claim kubernetes.io too"
		}
		fields = append(fields, fmt.Sprintf("%s wants %s, and the token has %s", value.Field, wants, quoteValues(value.Has, ", ")))
	}
	if p.Config.Allow == nil {
		return "without rules, " + fields[0]
	}
	return strings.Join(fields, "; ")
}

func describeTokenFields(values []proxytoken.Value) string {
	var fields []string
	for _, value := range values {
		if len(value.Has) == 0 {
			fields = append(fields, "no "+value.Field)
			continue
		}
		fields = append(fields, value.Field+" "+quoteValues(value.Has, " and "))
	}
	return strings.Join(fields, ", ")
}

// quoteValues keeps a token's text from flooding or steering the terminal.
func quoteValues(values []string, separator string) string {
	const maxShown = 20
	var quoted []string
	for _, value := range values[:min(len(values), maxShown)] {
		quoted = append(quoted, fmt.Sprintf("%.200q", value))
	}
	if len(values) > maxShown {
		quoted = append(quoted, fmt.Sprintf("%d more", len(values)-maxShown))
	}
	return cmp.Or(strings.Join(quoted, separator), "none")
}

var tokenFixes = map[proxytoken.Reason]string{
	proxytoken.NoKeys:               "remove the cause that lastError in the proxy's status names",
	proxytoken.TooLarge:             "have the issuer put fewer claims, such as groups or roles, into the token",
	proxytoken.Malformed:            "use one whole access token; the issuer must give it as a JWT whose claims pass the checks",
	proxytoken.UnsupportedAlgorithm: "use the access token, not the refresh token, and have the issuer sign it with RSA, ECDSA or Ed25519",
	proxytoken.BadSignature:         "get a new token; if that fails too, check that defaults.auth.jwksURL has this issuer's keys",
	proxytoken.WrongType:            "use a plain bearer access token, not an ID, logout, refresh or DPoP token",
	proxytoken.NoExpiry:             "have the issuer give its tokens an expiry",
	proxytoken.Expired:              "get a new token",
	proxytoken.NotYetValid:          "check the clocks of the issuer and of this computer",
	proxytoken.WrongAudience: "get a token for one of the proxy's audiences, which in Keycloak takes the scope that maps it; " +
		"or add the token's to auth.inbound.audiences of the AgentRuntime",
	proxytoken.CallerNotAllowed: "list this caller beside the others in auth.inbound.allow of the AgentRuntime, " +
		"and restart with --allow-less-protection",
}

func (p TokenProxy) fixFor(refusal *proxytoken.Refusal) string {
	switch refusal.Reason {
	case proxytoken.WrongIssuer:
		return "get a token from the proxy's issuer, or correct " + p.issuerSetting()
	case proxytoken.InsufficientScope:
		return "get a token with the scopes " + refusal.Scope
	}
	return tokenFixes[refusal.Reason]
}

func (p TokenProxy) fixForUnknown(check proxytoken.Check) string {
	if check == proxytoken.SignatureCheck && p.Keys != nil {
		return "check again in two minutes, when the proxy has fetched the issuer's keys anew"
	}
	return "check again when the status and the keys of a running Pod's proxy can be read"
}

func (p TokenProxy) issuerOwner() string {
	if p.Config.Issuer.FromNamespace {
		return "the namespace"
	}
	return "the cluster"
}

func (p TokenProxy) issuerSetting() string {
	if p.Config.Issuer.FromNamespace {
		return proxyconfig.IssuerKey + " in the ConfigMap " + names.PlatformConfigMap
	}
	return "defaults.auth.issuer"
}
