package outbound

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file follows the namespace's ConfigMap authproxy-routes.

const routesFileInterval = 2 * time.Second

// fileRoute is an entry of its routes.yaml.
type fileRoute struct {
	Host     string      `yaml:"host"`
	Audience string      `yaml:"target_audience"`
	Scopes   string      `yaml:"token_scopes"`
	TokenURL string      `yaml:"token_url"`
	Action   auth.Action `yaml:"action"`
}

func parseRoutesFile(content []byte) ([]route, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	var problems problem.Problems
	var routes []config.Route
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
	return compileRoutes(routes)
}

func (f fileRoute) convert(at problem.Path) config.Route {
	config.ValidateHost(f.Host, at.Child("host"))
	converted := config.Route{Route: auth.Route{Destination: auth.Destination{Host: f.Host}, Action: f.Action}}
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
	config.ValidateName(f.Audience, at.Child("target_audience"))
	if f.TokenURL != "" && !config.IsHTTPURL(f.TokenURL) {
		at.Child("token_url").Reportf("is not an http or https URL without a password")
	}
	converted.Audiences = []string{f.Audience}
	converted.Scopes = strings.Fields(f.Scopes)
	converted.TokenURL = f.TokenURL
	return converted
}

// routeSources joins the routes of the configuration with those of the file. Only one goroutine uses it.
type routeSources struct {
	first, last []route
	file        string

	// content was last read from the file, and fault is what is wrong with it.
	content []byte
	fault   error
	// fromFile is its last good routes.
	fromFile []route
}

// read reports whether the file has changed. A missing file has no routes.
func (s *routeSources) read() bool {
	content, err := os.ReadFile(s.file)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		content = []byte(err.Error())
	}
	if bytes.Equal(content, s.content) {
		return false
	}
	s.content = content

	var routes []route
	if err == nil {
		routes, err = parseRoutesFile(content)
	}
	if err != nil {
		s.fault = fmt.Errorf("routes.yaml in the ConfigMap authproxy-routes is invalid: %w", err)
		return true
	}
	s.fromFile, s.fault = routes, nil
	return true
}

func (s *routeSources) routes() []route {
	return slices.Concat(s.first, s.fromFile, s.last)
}

// FollowRoutesFile applies each change of the namespace's routes, until the context ends.
func (p *Proxy) FollowRoutesFile(ctx context.Context) {
	for p.sources.file != "" {
		select {
		case <-ctx.Done():
			return
		case <-time.After(routesFileInterval):
		}
		p.reloadRoutes()
	}
}

func (p *Proxy) reloadRoutes() {
	if !p.sources.read() {
		return
	}
	next := *p.router.Load()
	next.routes = p.sources.routes()
	next.fault = p.sources.fault
	p.router.Store(&next)
	if next.fault != nil {
		slog.Error("refusing the calls that the namespace's or the chart's routes match", "error", next.fault)
		return
	}
	slog.Info("the namespace's routes have changed", "routes", len(p.sources.fromFile))
}
