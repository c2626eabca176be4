package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// The health port needs no token, and has limits of its own, so that load on the app's port fails no probe.
const (
	healthBudget         = 12 << 20
	healthTimeout        = 10 * time.Second
	maxHealthHeadersSize = 8 << 10
	appCheckTimeout      = time.Second
)

// status is the answer on config.StatusPath.
type status struct {
	Version        string   `json:"version"`
	Ready          bool     `json:"ready"`
	Issuer         string   `json:"issuer"`
	Audiences      []string `json:"audiences"`
	Keys           int      `json:"keys"`
	KeysAgeSeconds int      `json:"keysAgeSeconds"`
	LastError      string   `json:"lastError,omitempty"`
	// App is nil for an app that has no port.
	App *appStatus `json:"app,omitempty"`
}

type appStatus struct {
	Port int32 `json:"port"`
	// Answers says whether the app accepts a connection. A request might make it do work.
	Answers bool   `json:"answers"`
	Error   string `json:"error,omitempty"`
}

// health serves the health port.
type health struct {
	*proxy
	// stopping ends with the signal to stop.
	stopping context.Context
}

func (p *proxy) newHealthServer(stopping context.Context) *http.Server {
	h := health{proxy: p, stopping: stopping}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+config.LivePath, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET "+config.ReadyPath, h.serveReadiness)
	mux.HandleFunc("GET "+config.MetricsPath, h.serveMetrics)
	mux.HandleFunc("GET "+config.StatusPath, h.serveStatus)
	return &http.Server{
		Handler:        mux,
		MaxHeaderBytes: maxHealthHeadersSize,
		ReadTimeout:    healthTimeout,
		WriteTimeout:   healthTimeout,
	}
}

// whyNotReady returns nil if the proxy can check tokens.
func (h health) whyNotReady() error {
	state := h.keyring.State()
	switch {
	case h.stopping.Err() != nil:
		return errors.New("the proxy is stopping")
	case state.Keys > 0:
		return nil
	case state.LastError != nil:
		return fmt.Errorf("no signing keys: %w", state.LastError)
	}
	return errors.New("no signing keys: the first fetch has not ended")
}

func (h health) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if err := h.whyNotReady(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (h health) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	var ready uint64
	if h.whyNotReady() == nil {
		ready = 1
	}
	state := h.keyring.State()

	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	metrics.ExposeMetadata(true)
	metrics.WriteGaugeUint64(w, fmt.Sprintf("kagenti_proxy_build_info{version=%q}", version), 1)
	metrics.WriteGaugeUint64(w, "kagenti_proxy_ready", ready)
	metrics.WriteGaugeUint64(w, "kagenti_proxy_keys", uint64(state.Keys))
	metrics.WriteGaugeUint64(w, "kagenti_proxy_keys_age_seconds", uint64(state.Age.Seconds()))
	metrics.WriteGaugeUint64(w, "kagenti_proxy_connections", uint64(h.pool.Count()))
	metrics.WritePrometheus(w, false)
}

func (h health) serveStatus(w http.ResponseWriter, r *http.Request) {
	state := h.keyring.State()
	answer := status{
		Version:        version,
		Ready:          h.whyNotReady() == nil,
		Issuer:         h.keyring.Issuer,
		Audiences:      h.verifier.Audiences(),
		Keys:           state.Keys,
		KeysAgeSeconds: int(state.Age.Seconds()),
	}
	if state.LastError != nil {
		answer.LastError = state.LastError.Error()
	}
	if h.config.AppPort != 0 {
		answer.App = h.checkApp(r.Context())
	}

	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // The caller may have gone.
}

func (h health) checkApp(ctx context.Context) *appStatus {
	ctx, cancel := context.WithTimeout(ctx, appCheckTimeout)
	defer cancel()
	conn, err := h.app.Dial(ctx)
	if err != nil {
		return &appStatus{Port: h.config.AppPort, Error: err.Error()}
	}
	defer conn.Close()
	return &appStatus{Port: h.config.AppPort, Answers: true}
}
