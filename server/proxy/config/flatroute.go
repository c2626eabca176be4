package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// FlatRoute is a route as the chart's values spell it in JSON, and authproxy-routes in YAML.
type FlatRoute struct {
	Host           string      `json:"host" yaml:"host"`
	TargetAudience string      `json:"targetAudience" yaml:"target_audience"`
	TokenScopes    string      `json:"tokenScopes" yaml:"token_scopes"`
	TokenURL       string      `json:"tokenURL" yaml:"token_url"`
	TLS            bool        `json:"tls" yaml:"-"`
	Action         auth.Action `json:"action" yaml:"action"`
}

// FlatKeys names the keys that those two spell differently.
type FlatKeys struct {
	audience, scopes, tokenURL string
}

// The spellings.
var (
	ValuesKeys = FlatKeys{audience: "targetAudience", scopes: "tokenScopes", tokenURL: "tokenURL"}
	fileKeys   = FlatKeys{audience: "target_audience", scopes: "token_scopes", tokenURL: "token_url"}
)

// Route returns it in the shape of an AgentRuntime's.
func (f *FlatRoute) Route() Route {
	route := auth.Route{Destination: auth.Destination{Host: f.Host}, TLS: f.TLS, Action: f.Action}
	if f.Action != auth.Passthrough {
		route.Audiences = []string{f.TargetAudience}
		route.Scopes = slices.Collect(strings.FieldsSeq(f.TokenScopes))
	}
	return Route{Route: route, TokenURL: f.TokenURL}
}

// Validate reports each mistake under the key that the user wrote.
func (f *FlatRoute) Validate(keys FlatKeys, at problem.Path) {
	validateHost(f.Host, at.Child("host"))
	validateAction(f.Action, f.TargetAudience != "", keys.audience, at)
	if f.TargetAudience != "" {
		ValidateName(f.TargetAudience, at.Child(keys.audience))
	}
	for scope := range strings.FieldsSeq(f.TokenScopes) {
		validateScope(scope, at.Child(keys.scopes))
	}
	validateTokenURL(f.TokenURL, at.Child(keys.tokenURL))
}

// RoutesKey is the one file of the ConfigMap authproxy-routes that the proxy reads.
const RoutesKey = "routes.yaml"

// ParseRoutesFile reads that file. Its error names the first mistake.
func ParseRoutesFile(content []byte) ([]Route, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	var problems problem.Problems
	var routes []Route
	for {
		var entries []FlatRoute
		err := decoder.Decode(&entries)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("%.300s; write a list whose entries have only the keys host, target_audience, "+
				"token_scopes, token_url and action", strings.Join(strings.Fields(err.Error()), " "))
		}
		for _, entry := range entries {
			entry.Validate(fileKeys, problem.Root(&problems).Index(len(routes)))
			routes = append(routes, entry.Route())
		}
	}
	if len(problems) > 0 {
		return nil, problems[:1]
	}
	return routes, nil
}
