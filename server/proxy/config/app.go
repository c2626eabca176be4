package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// App is what the proxy knows of the Pod's own containers. It comes from the Pod's spec, and Config from the settings.
type App struct {
	// Ports are where the app listens behind the proxy. The first also gets the calls that no redirect has translated.
	Ports []int32 `json:"ports,omitempty"`
	// SidecarPorts are those of Ports that the kubelet stops only after the proxy, so a drain does not wait for them.
	// They belong to the app's native sidecars, in a Pod whose proxy is an ordinary container.
	SidecarPorts []int32 `json:"sidecarPorts,omitempty"`
	// Probes has the kubelet's probes, by the path under ProbePrefix at which the health port relays each.
	Probes map[string]Call `json:"probes,omitempty"`
	// Scrapes are what Istio's agent fetches on loopback, to publish it with its own metrics.
	Scrapes []Scrape `json:"scrapes,omitempty"`
}

// Scrape is a page of the app's metrics.
type Scrape struct {
	// Port is among App.Ports.
	Port int32 `json:"port"`
	// Path must equal the request's target, with any query.
	Path string `json:"path"`
}

// Protocol is that of a Call.
type Protocol string

// The protocols of the kubelet's calls.
const (
	HTTP  Protocol = "http"
	HTTPS Protocol = "https"
	TCP   Protocol = "tcp"
	GRPC  Protocol = "grpc"
	// H2C is HTTP/2 without TLS.
	H2C     Protocol = "h2c"
	GRPCTLS Protocol = "grpc-tls"
)

// Call is a probe or a lifecycle hook, as the kubelet would make it.
type Call struct {
	Protocol Protocol `json:"protocol"`
	Port     int32    `json:"port"`
	// Path and Headers are for HTTP, HTTPS and H2C. The path may have a query, and may lack its first slash.
	Path    string   `json:"path,omitempty"`
	Headers []Header `json:"headers,omitempty"`
	// Service is for GRPC and GRPCTLS.
	Service string `json:"service,omitempty"`
	// TimeoutSeconds is 0 for a hook, which only the kubelet ends.
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
	// PeriodSeconds is how often the kubelet asks for a probe.
	PeriodSeconds int32 `json:"periodSeconds,omitempty"`
}

// Header is a header of a Call.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// LoopbackHost is the Host header of a call to an app that has been moved to that port of loopback.
func LoopbackHost(port int32) Header {
	return Header{Name: "Host", Value: fmt.Sprint("127.0.0.1:", port)}
}

// Encode returns the value of AppVariable.
func (a *App) Encode() string {
	return encode(a)
}

// DecodeApp reads the value of AppVariable.
func DecodeApp(encoded string) (*App, error) {
	var a App
	if err := decode(encoded, &a); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(a.Ports, isNoPort) {
		return nil, fmt.Errorf("ports are %d, and must be from 1 to 65535", a.Ports)
	}
	for _, path := range slices.Sorted(maps.Keys(a.Probes)) {
		if err := validateProbe(path, a.Probes[path]); err != nil {
			return nil, fmt.Errorf("probe %q: %w", path, err)
		}
	}
	return &a, nil
}

func validateProbe(path string, probe Call) error {
	if !strings.HasPrefix(path, ProbePrefix) {
		return errors.New("its path must start with " + ProbePrefix)
	}
	if probe.TimeoutSeconds < 1 {
		return errors.New("timeoutSeconds must be at least 1")
	}
	return probe.validate()
}

// Encode returns the argument of HookCommand.
func (c Call) Encode() string {
	return encode(c)
}

// DecodeCall reads the argument of HookCommand.
func DecodeCall(encoded string) (Call, error) {
	var c Call
	if err := decode(encoded, &c); err != nil {
		return Call{}, err
	}
	return c, c.validate()
}

func (c Call) validate() error {
	if !slices.Contains([]Protocol{HTTP, HTTPS, H2C, TCP, GRPC, GRPCTLS}, c.Protocol) {
		return fmt.Errorf("the protocol is %.20q, and must be http, https, h2c, tcp, grpc or grpc-tls", c.Protocol)
	}
	if isNoPort(c.Port) {
		return fmt.Errorf("the port is %d, and must be from 1 to 65535", c.Port)
	}
	return nil
}

func isNoPort(port int32) bool {
	return port < 1 || port > math.MaxUint16
}
