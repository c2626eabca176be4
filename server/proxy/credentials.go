package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file has what only a Pod with client credentials needs.

const clientIDInterval = 10 * time.Second

// readAudiences returns the configured audiences, and the client ID.
func readAudiences(c *config.Config) ([]string, error) {
	if c.ClientIDFile == "" {
		return c.Audiences, nil
	}
	clientID, err := config.ReadCredential(c.ClientIDFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the client ID: %w; put the client's ID into the key client-id.txt of the Pod's credentials Secret", err)
	}
	if slices.Contains(c.Audiences, clientID) {
		return c.Audiences, nil
	}
	return append(slices.Clip(c.Audiences), clientID), nil
}

// followClientID applies a changed Secret. A client ID that is gone stops being an audience.
func (p *proxy) followClientID(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(clientIDInterval):
		}
		audiences, err := readAudiences(p.config)
		if err != nil {
			audiences = p.config.Audiences
		}
		if !slices.Equal(audiences, p.verifier.Audiences()) {
			slog.Info("the client ID has changed", "audiences", audiences, "error", err)
			p.verifier.SetAudiences(audiences)
		}
	}
}
