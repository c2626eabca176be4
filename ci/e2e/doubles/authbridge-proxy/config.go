package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// config is written from the real proxy's schema, and shares no type with the engine, so that a wrong key shows.
type config struct {
	Mode     string `yaml:"mode"`
	Listener struct {
		ReverseProxyAddress     string `yaml:"reverse_proxy_addr"`
		ReverseProxyBackend     string `yaml:"reverse_proxy_backend"`
		ForwardProxyAddress     string `yaml:"forward_proxy_addr"`
		TransparentProxyAddress string `yaml:"transparent_proxy_addr"`
	} `yaml:"listener"`
	Stats struct {
		Address string `yaml:"address"`
	} `yaml:"stats"`
	Session struct {
		Enabled *bool `yaml:"enabled"`
	} `yaml:"session"`
	Pipeline struct {
		Inbound  stage[validationConfig] `yaml:"inbound"`
		Outbound *stage[exchangeConfig]  `yaml:"outbound"`
	} `yaml:"pipeline"`
}

type stage[Config any] struct {
	Plugins []struct {
		Name   string `yaml:"name"`
		Config Config `yaml:"config"`
	} `yaml:"plugins"`
}

type validationConfig struct {
	Issuer       string   `yaml:"issuer"`
	JWKSURL      string   `yaml:"jwks_url"`
	Audience     string   `yaml:"audience"`
	AudienceFile string   `yaml:"audience_file"`
	BypassPaths  []string `yaml:"bypass_paths"`
}

type exchangeConfig struct {
	TokenURL      string `yaml:"token_url"`
	NoTokenPolicy string `yaml:"no_token_policy"`
	Identity      struct {
		Type string `yaml:"type"`
	} `yaml:"identity"`
	Routes struct {
		Rules []route `yaml:"rules"`
	} `yaml:"routes"`
}

type route struct {
	Host           string `yaml:"host"`
	TargetAudience string `yaml:"target_audience"`
	TokenScopes    string `yaml:"token_scopes"`
	TokenURL       string `yaml:"token_url"`
	Action         string `yaml:"action"`
}

func parseConfig(text string) (*config, error) {
	var c config
	if err := decodeStrictly(expandVariables(text), &c); err != nil {
		return nil, err
	}
	if c.Mode != "proxy-sidecar" {
		return nil, fmt.Errorf("the mode is %q, not proxy-sidecar", c.Mode)
	}
	if err := c.checkListeners(); err != nil {
		return nil, err
	}
	if err := c.checkInbound(); err != nil {
		return nil, err
	}
	if err := c.checkOutbound(); err != nil {
		return nil, err
	}
	return &c, nil
}

func decodeStrictly(text string, value any) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	return decoder.Decode(value)
}

var variableReference = regexp.MustCompile(`\$\w+|\$\{\w+\}`)

// expandVariables replaces $NAME and ${NAME} in the raw text. A name that is not set stays.
func expandVariables(text string) string {
	return variableReference.ReplaceAllStringFunc(text, func(reference string) string {
		name := strings.Trim(reference, "${}")
		if value, ok := os.LookupEnv(name); ok {
			return value
		}
		return reference
	})
}

// checkListeners also covers the listeners that the double lacks. The real ones
// authenticate nobody, and are on all addresses unless the file says otherwise.
func (c *config) checkListeners() error {
	if c.Listener.ReverseProxyAddress == "" || c.Listener.ReverseProxyBackend == "" {
		return errors.New("reverse_proxy_addr and reverse_proxy_backend are required")
	}
	unauthenticated := []string{c.Listener.ForwardProxyAddress, c.Listener.TransparentProxyAddress, c.Stats.Address}
	for _, address := range unauthenticated {
		if !strings.HasPrefix(address, "127.0.0.1:") {
			return fmt.Errorf("a listener with no authentication is at %q, not on loopback", address)
		}
	}
	if c.Session.Enabled == nil || *c.Session.Enabled {
		return errors.New("the session API is on")
	}
	return nil
}

func (c *config) checkInbound() error {
	if err := c.Pipeline.Inbound.requireOnly("jwt-validation"); err != nil {
		return err
	}
	validation := c.Pipeline.Inbound.Plugins[0].Config
	switch {
	case validation.Issuer == "" || validation.JWKSURL == "":
		return errors.New("issuer and jwks_url are required")
	case validation.Audience == "" && validation.AudienceFile == "":
		return errors.New("audience or audience_file is required")
	case len(validation.BypassPaths) == 0:
		return errors.New("bypass_paths is empty, which would open the real proxy's default paths")
	case slices.Contains(validation.BypassPaths, "/*"):
		return errors.New(`bypass_paths lists "/*"`)
	}
	return nil
}

func (c *config) checkOutbound() error {
	if c.Pipeline.Outbound == nil {
		return nil
	}
	if err := c.Pipeline.Outbound.requireOnly("token-exchange"); err != nil {
		return err
	}
	exchange := c.Pipeline.Outbound.Plugins[0].Config
	switch {
	case exchange.TokenURL == "":
		return errors.New("token_url is required")
	case exchange.Identity.Type != "client-secret":
		return fmt.Errorf("the double has no identity of type %q", exchange.Identity.Type)
	case exchange.NoTokenPolicy != "deny" && exchange.NoTokenPolicy != "allow":
		return fmt.Errorf("the double has no no_token_policy %q", exchange.NoTokenPolicy)
	}
	return nil
}

func (s *stage[Config]) requireOnly(plugin string) error {
	if len(s.Plugins) != 1 || s.Plugins[0].Name != plugin {
		return fmt.Errorf("a stage of the pipeline must have the plugin %s and no other", plugin)
	}
	return nil
}

// fileRoot is the root of the container's file system. It is "/", except in tests.
type fileRoot string

// read returns a file's text, without the white space around it.
func (root fileRoot) read(name string) (string, error) {
	content, err := os.ReadFile(filepath.Join(string(root), name))
	return strings.TrimSpace(string(content)), err
}
