package token

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/proxy/keys"
)

// This file runs the checks of Verify for the plugin. The proxy does not call it.

// Check names one of the checks of a token.
type Check string

// The checks, in the order of Verify.
const (
	// KeysCheck is reported only when it fails.
	KeysCheck      Check = "keys"
	FormCheck      Check = "form"
	AlgorithmCheck Check = "algorithm"
	IssuerCheck    Check = "issuer"
	SignatureCheck Check = "signature"
	TypeCheck      Check = "token type"
	ClaimsCheck    Check = "required claims"
	TimeCheck      Check = "time"
	AudienceCheck  Check = "audience"
	RulesCheck     Check = "rules"
)

// Expected is what is known of a proxy.
type Expected struct {
	// Issuer is empty, and Keys is nil, if it is not known.
	Issuer string
	Keys   *keys.Set

	Audiences []string
	// HasMoreAudiences is true if the proxy has one that is not known.
	HasMoreAudiences bool
	Policy           Policy
}

// Result is that of one check. It has passed if it is decided and has no Refusal.
type Result struct {
	Check       Check
	Refusal     *Refusal
	IsUndecided bool
	// Values is empty if the token could not be read.
	Values []Value
}

// Value sets what a token has beside what the proxy wants. Has comes from the token, and may be any text.
type Value struct {
	// Field is a claim, a header, or a rule's field as in allow[0].clients.
	Field      string
	Has, Wants []string
}

// Inspection is a token, taken through every check.
type Inspection struct {
	Results []Result
	// KeyID and IssuedAt tell whether the token may be newer than the keys. They are zero if it lacks them.
	KeyID    string
	IssuedAt time.Time
}

// Inspect goes on after a check has failed. The first Refusal is the one that Verify gives with the same keys.
func Inspect(token string, expected Expected, now time.Time) *Inspection {
	in := &Inspection{}
	if expected.Keys != nil && len(expected.Keys.Keys) == 0 {
		in.add(KeysCheck, checkKeys(expected.Keys))
		expected.Keys = nil
	}
	signed, decoded := in.read(token)
	if signed == nil {
		for _, check := range []Check{IssuerCheck, SignatureCheck, TypeCheck, ClaimsCheck, TimeCheck, AudienceCheck, RulesCheck} {
			in.addUndecided(check)
		}
		return in
	}
	header := signed.Signatures[0].Header
	in.KeyID = header.KeyID
	in.IssuedAt = decoded.IssuedAt.Time()

	in.addIssuer(decoded, expected.Issuer)
	in.addSignature(signed, expected.Keys)
	in.add(TypeCheck, decoded.checkType(header), Value{Field: "marks", Has: decoded.typeMarks(header)})
	in.add(ClaimsCheck, decoded.checkRequired(), decoded.requiredValues()...)
	in.addTime(decoded, now)
	in.addAudience(decoded, expected)
	in.addRules(expected.Policy, decoded.caller(), signed.UnsafePayloadWithoutVerification())
	return in
}

func (in *Inspection) add(check Check, refusal *Refusal, values ...Value) {
	in.Results = append(in.Results, Result{Check: check, Refusal: refusal, Values: values})
}

func (in *Inspection) addUndecided(check Check, values ...Value) {
	in.Results = append(in.Results, Result{Check: check, IsUndecided: true, Values: values})
}

// read adds the results for the form and the algorithm, and returns nil unless both have passed.
func (in *Inspection) read(token string) (*jose.JSONWebSignature, *claims) {
	size := Value{Field: "bytes", Has: []string{strconv.Itoa(len(token))}, Wants: []string{strconv.Itoa(maxTokenSize)}}
	if refusal := checkSize(token); refusal != nil {
		in.add(FormCheck, refusal, size)
		in.addUndecided(AlgorithmCheck)
		return nil, nil
	}

	signed, decoded, err := parse(token)
	refusal := checkParsed(err)
	if other, isOther := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); isOther {
		in.add(FormCheck, nil, size)
		in.add(AlgorithmCheck, refusal, algorithmValue(string(other.Got)))
		return nil, nil
	}
	in.add(FormCheck, refusal, size)
	if refusal != nil {
		in.addUndecided(AlgorithmCheck)
		return nil, nil
	}
	in.add(AlgorithmCheck, nil, algorithmValue(signed.Signatures[0].Header.Algorithm))
	return signed, &decoded
}

func algorithmValue(algorithm string) Value {
	value := Value{Field: "alg", Has: listOf(algorithm)}
	for _, wanted := range keys.Algorithms {
		value.Wants = append(value.Wants, string(wanted))
	}
	return value
}

func (in *Inspection) addIssuer(decoded *claims, issuer string) {
	value := Value{Field: "iss", Has: listOf(decoded.Issuer), Wants: listOf(issuer)}
	if issuer == "" {
		in.addUndecided(IssuerCheck, value)
		return
	}
	in.add(IssuerCheck, decoded.checkIssuer(issuer), value)
}

func (in *Inspection) addSignature(signed *jose.JSONWebSignature, set *keys.Set) {
	value := Value{Field: "kid", Has: listOf(in.KeyID)}
	if set == nil {
		in.addUndecided(SignatureCheck, value)
		return
	}
	for _, key := range set.Keys {
		value.Wants = append(value.Wants, key.KeyID)
	}
	in.add(SignatureCheck, checkSignature(signed, set), value)
}

// addTime gives the time now as what each claim is compared with.
func (in *Inspection) addTime(decoded *claims, now time.Time) {
	at := timeOf(jwt.NewNumericDate(now))
	values := []Value{
		{Field: "exp", Has: timeOf(decoded.Expiry), Wants: at},
		{Field: "nbf", Has: timeOf(decoded.NotBefore), Wants: at},
		{Field: "iat", Has: timeOf(decoded.IssuedAt), Wants: at},
	}
	if decoded.Expiry == nil {
		in.addUndecided(TimeCheck, values...)
		return
	}
	in.add(TimeCheck, decoded.checkTime(now), values...)
}

func (in *Inspection) addAudience(decoded *claims, expected Expected) {
	value := Value{Field: "aud", Has: decoded.Audience, Wants: expected.Audiences}
	refusal := decoded.checkAudience(expected.Audiences)
	if refusal != nil && expected.HasMoreAudiences && len(decoded.Audience) > 0 {
		in.addUndecided(AudienceCheck, value)
		return
	}
	in.add(AudienceCheck, refusal, value)
}

// addRules gives the fields of the first rule that matches, or else the first field that fails in each rule.
func (in *Inspection) addRules(policy Policy, caller Caller, payload []byte) {
	c := policy.candidate(caller, payload)
	var values []Value
	if policy.Rules == nil && c.isFromCluster {
		values = append(values, Value{Field: "serviceAccounts", Has: listOf(c.Subject), Wants: []string{policy.ClusterNamespace + "/*"}})
	}
	for i := range policy.Rules {
		prefix := fmt.Sprintf("allow[%d].", i)
		fields := c.valuesFor(&policy.Rules[i], prefix)
		failed := c.failedField(&policy.Rules[i])
		if failed == "" {
			values = fields
			break
		}
		values = append(values, slices.DeleteFunc(fields, func(value Value) bool { return value.Field != prefix+failed })...)
	}
	in.add(RulesCheck, policy.check(caller, payload), values...)
}

// valuesFor lists the fields that the rule has.
func (c *candidate) valuesFor(rule *auth.Rule, prefix string) []Value {
	values := []Value{
		{Field: prefix + "clients", Has: listOf(c.Client), Wants: rule.Clients},
		{Field: prefix + "serviceAccounts", Has: listOf(c.Subject), Wants: rule.ServiceAccounts},
		{Field: prefix + "subjects", Has: listOf(c.Subject), Wants: rule.Subjects},
		{Field: prefix + scopesField, Has: strings.Fields(c.Scopes), Wants: rule.Scopes},
	}
	for _, path := range slices.Sorted(maps.Keys(rule.Claims)) {
		values = append(values, Value{Field: prefix + "claims." + path, Has: claimValues(c.claims(), path), Wants: rule.Claims[path]})
	}
	return slices.DeleteFunc(values, func(value Value) bool { return value.Wants == nil })
}

// typeMarks lists what checkType reads. Of a nonce or a hash, it gives only the name.
func (c *claims) typeMarks(header jose.Header) []string {
	var marks []string
	headerType, _ := header.ExtraHeaders[jose.HeaderType].(string)
	for name, text := range map[string]string{"header typ": headerType, "typ": c.Type, "token_use": c.TokenUse} {
		if text != "" {
			marks = append(marks, name+"="+text)
		}
	}
	for name, raw := range map[string][]byte{
		"events": c.Events, "nonce": c.Nonce, "at_hash": c.AccessTokenHash, "c_hash": c.CodeHash, "cnf": c.Confirmation,
	} {
		if raw != nil {
			marks = append(marks, name)
		}
	}
	slices.Sort(marks)
	return marks
}

func (c *claims) requiredValues() []Value {
	caller := c.caller()
	return []Value{
		{Field: "exp", Has: timeOf(c.Expiry)},
		{Field: "sub", Has: listOf(caller.Subject)},
		{Field: "client", Has: listOf(caller.Client)},
		{Field: "scopes", Has: listOf(caller.Scopes)},
	}
}

func listOf(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}

func timeOf(date *jwt.NumericDate) []string {
	if date == nil {
		return nil
	}
	return []string{date.Time().UTC().Format(time.RFC3339)}
}
