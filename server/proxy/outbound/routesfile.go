package outbound

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file follows the namespace's ConfigMap authproxy-routes.

const routesFileInterval = 2 * time.Second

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

func parseRoutesFile(content []byte) ([]route, error) {
	parsed, err := config.ParseRoutesFile(content)
	if err != nil {
		return nil, err
	}
	return compileRoutes(parsed)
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
