package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testRealm = "http://issuer.example" + realmPath

// callIssuer returns the status, and the token if the answer has one.
func callIssuer(t *testing.T, i *issuer, request *http.Request) (int, string) {
	t.Helper()
	recorder := httptest.NewRecorder()
	i.handler().ServeHTTP(recorder, request)
	var answer struct {
		AccessToken string `json:"access_token"`
	}
	require.NoError(t, json.Unmarshal(recorder.Body.Bytes(), &answer))
	return recorder.Code, answer.AccessToken
}

func TestExchange(t *testing.T) {
	i := newIssuer()
	i.clientID = "client"
	i.clientSecret = "secret"
	mint := func(query string) string {
		_, token := callIssuer(t, i, httptest.NewRequest(http.MethodGet, testRealm+"/mint?"+query, nil))
		return token
	}

	tests := []struct {
		name  string
		field string
		value string
		want  int
	}{
		{name: "valid", field: "scope", value: "read", want: http.StatusOK},
		{name: "another client", field: "client_id", value: "other", want: http.StatusUnauthorized},
		{name: "wrong secret", field: "client_secret", value: "other", want: http.StatusUnauthorized},
		{name: "another grant", field: "grant_type", value: "password", want: http.StatusBadRequest},
		{name: "another audience", field: "subject_token", value: mint("audience=other"), want: http.StatusBadRequest},
		{name: "expired", field: "subject_token", value: mint("audience=client&expired"), want: http.StatusBadRequest},
		{
			name:  "another issuer",
			field: "subject_token",
			value: mint("audience=client&issuer=other"),
			want:  http.StatusBadRequest,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			form := url.Values{
				"client_id":          {"client"},
				"client_secret":      {"secret"},
				"grant_type":         {exchangeGrant},
				"subject_token_type": {accessTokenType},
				"subject_token":      {mint("audience=client")},
				"audience":           {"tool"},
			}
			form.Set(test.field, test.value)
			tokenURL := testRealm + "/protocol/openid-connect/token"
			request := httptest.NewRequest(http.MethodPost, tokenURL, strings.NewReader(form.Encode()))
			request.Header.Set("Content-Type", "application/x-www-form-urlencoded")

			status, token := callIssuer(t, i, request)
			require.Equal(t, test.want, status)
			if status != http.StatusOK {
				assert.Empty(t, token)
				return
			}
			claims, err := i.verify(token, testRealm, "tool")
			require.NoError(t, err)
			assert.Equal(t, "alice", claims["sub"])
			assert.Equal(t, "client", claims["azp"])
			assert.Equal(t, "read", claims["scope"])
		})
	}
}

func TestExchangeWithHTTPBasic(t *testing.T) {
	i := newIssuer()
	i.clientID = "client"
	i.clientSecret = "secret"
	_, subject := callIssuer(t, i, httptest.NewRequest(http.MethodGet, testRealm+"/mint?audience=client", nil))
	form := url.Values{"grant_type": {exchangeGrant}, "subject_token_type": {accessTokenType}, "subject_token": {subject}}

	for secret, want := range map[string]int{"secret": http.StatusOK, "other": http.StatusUnauthorized} {
		request := httptest.NewRequest(http.MethodPost, testRealm+"/protocol/openid-connect/token", strings.NewReader(form.Encode()))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.SetBasicAuth("client", secret)
		status, _ := callIssuer(t, i, request)
		assert.Equal(t, want, status, secret)
	}
}
