package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// fileRoute is an entry of routes.yaml in the ConfigMap authproxy-routes.
type fileRoute struct {
	Host     string      `yaml:"host"`
	Audience string      `yaml:"target_audience"`
	Scopes   string      `yaml:"token_scopes"`
	TokenURL string      `yaml:"token_url"`
	Action   auth.Action `yaml:"action"`
}

// ParseRoutesFile reads that file. Its error names the first mistake.
func ParseRoutesFile(content []byte) ([]Route, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	var problems problem.Problems
	var routes []Route
	for {
		var entries []fileRoute
		err := decoder.Decode(&entries)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("%.300s; write a list whose entries have only the keys host, target_audience, "+
				"token_scopes, token_url and action", strings.Join(strings.Fields(err.Error()), " "))
		}
		for _, entry := range entries {
			routes = append(routes, entry.convert(problem.Root(&problems).Index(len(routes))))
		}
	}
	if len(problems) > 0 {
		return nil, problems[:1]
	}
	return routes, nil
}

func (f fileRoute) convert(at problem.Path) Route {
	ValidateHost(f.Host, at.Child("host"))
	converted := Route{Route: auth.Route{Destination: auth.Destination{Host: f.Host}, Action: f.Action}}
	switch f.Action {
	case auth.Passthrough:
		return converted
	case "", auth.Exchange:
	default:
		at.Child("action").Reportf("%.40q is not an action; use exchange or passthrough", f.Action)
	}

	if f.Audience == "" {
		at.Child("target_audience").Reportf("is missing; name the audience that the host expects, or set action to passthrough")
	}
	ValidateName(f.Audience, at.Child("target_audience"))
	if f.TokenURL != "" && !IsHTTPURL(f.TokenURL) {
		at.Child("token_url").Reportf("is not an http or https URL without a password")
	}
	converted.Audiences = []string{f.Audience}
	converted.Scopes = strings.Fields(f.Scopes)
	for _, scope := range converted.Scopes {
		ValidateScope(scope, at.Child("token_scopes"))
	}
	converted.TokenURL = f.TokenURL
	return converted
}
