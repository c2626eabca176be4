package outbound

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// readClaims does not check the signature. A claim of another type is left empty, and does not hide the others.
func readClaims(token string) (claims jwt.Claims, isJWT bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return claims, false
	}
	var fields map[string]json.RawMessage
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(payload, &fields) != nil {
		return claims, false
	}
	_ = json.Unmarshal(fields["iss"], &claims.Issuer)
	_ = json.Unmarshal(fields["aud"], &claims.Audience)
	_ = json.Unmarshal(fields["exp"], &claims.Expiry)
	return claims, true
}

// credentials is the Authorization headers of a call.
type credentials struct {
	// ours has the tokens of our issuer.
	ours []string
	// others has the headers without such a token.
	others []string
}

// sortCredentials finds a token under any scheme, or none, and in a list that a client has joined with commas.
func sortCredentials(headers []string, issuer string) credentials {
	var sorted credentials
	for _, header := range headers {
		found := len(sorted.ours)
		for word := range strings.FieldsFuncSeq(header, isOutsideJWT) {
			if claims, isJWT := readClaims(word); isJWT && claims.Issuer == issuer {
				sorted.ours = append(sorted.ours, word)
			}
		}
		// An app that copies a missing token sends the scheme alone.
		isEmpty := header == "" || strings.EqualFold(header, "Bearer")
		if len(sorted.ours) == found && !isEmpty {
			sorted.others = append(sorted.others, header)
		}
	}
	return sorted
}

func isOutsideJWT(r rune) bool {
	return !config.IsAlphanumeric(r) && r != '-' && r != '_' && r != '.'
}
