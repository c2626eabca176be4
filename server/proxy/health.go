package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/go-jose/go-jose/v4"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/keys"
	"github.com/kagenti/kagenti-webhook/server/proxy/relay"
)

// The health port needs no token, and has limits of its own, so that load on the app's port fails no probe.
const (
	healthBudget         = 12 << 20
	healthTimeout        = 10 * time.Second
	maxHealthHeadersSize = 8 << 10
	// portCheckTimeout is for one of the app's ports, and statusTimeout for all of them.
	portCheckTimeout = time.Second
	statusTimeout    = 5 * time.Second
)

// health serves the health port.
type health struct {
	*proxy
	// stopping ends with the signal to stop.
	stopping context.Context
	// status is shared, since it dials each of the app's ports.
	status relay.Shared[[]byte]
	// keysPage is shared too, so that a slow reader holds no copy of its own.
	keysPage atomic.Pointer[keysPage]
}

type keysPage struct {
	of      *keys.Set
	encoded []byte
}

func (p *proxy) newHealthServer(stopping context.Context) *http.Server {
	h := &health{proxy: p, stopping: stopping}
	h.status.Call = h.encodeStatus
	caller := relay.Caller{Addresses: p.addresses, OwnPorts: p.config.OwnPorts()}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+config.LivePath, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET "+config.ReadyPath, h.serveReadiness)
	mux.HandleFunc("GET "+config.MetricsPath, h.serveMetrics)
	mux.HandleFunc("GET "+config.StatusPath, h.serveStatus)
	mux.HandleFunc("GET "+config.KeysPath, h.serveKeys)
	mux.Handle("GET "+config.ProbePrefix, relay.New(p.app.Probes, caller))
	return &http.Server{
		Handler:        mux,
		MaxHeaderBytes: maxHealthHeadersSize,
		ReadTimeout:    healthTimeout,
		WriteTimeout:   healthTimeout,
	}
}

// whyNotReady returns nil if the proxy can check tokens.
func (h *health) whyNotReady() error {
	state := h.keyring.State()
	switch {
	case h.stopping.Err() != nil || h.isDrained.Load():
		return errors.New("the proxy is stopping")
	case state.Keys > 0:
		return nil
	case state.LastError != nil:
		return fmt.Errorf("no signing keys: %w", state.LastError)
	}
	return errors.New("no signing keys: the first fetch has not ended")
}

func (h *health) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if err := h.whyNotReady(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (h *health) serveMetrics(w http.ResponseWriter, _ *http.Request) {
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
	if h.outbound != nil {
		h.outbound.WriteGauges(w)
	}
	metrics.WritePrometheus(w, false)
}

func (h *health) serveKeys(w http.ResponseWriter, _ *http.Request) {
	page := h.keysPage.Load()
	if current := h.keyring.Current(); page == nil || page.of != current {
		page = &keysPage{of: current, encoded: encodeKeys(current)}
		h.keysPage.Store(page)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(page.encoded) // The caller may have gone.
}

// encodeKeys gives only what decides a signature. The certificates of a key can be many times its size.
func encodeKeys(current *keys.Set) []byte {
	set := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{}}
	for _, key := range current.Keys {
		set.Keys = append(set.Keys, jose.JSONWebKey{Key: key.Key, KeyID: key.KeyID, Algorithm: key.Algorithm, Use: key.Use})
	}
	encoded, _ := json.Marshal(set) // The keys were decoded from JSON.
	return encoded
}

func (h *health) serveStatus(w http.ResponseWriter, r *http.Request) {
	encoded, err := h.status.Await(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encoded) // The caller may have gone.
}

func (h *health) encodeStatus() []byte {
	state := h.keyring.State()
	answer := config.Status{
		Version:        version,
		Ready:          h.whyNotReady() == nil,
		Issuer:         h.keyring.Issuer,
		Audiences:      h.verifier.Audiences(),
		Keys:           state.Keys,
		KeysAgeSeconds: int(state.Age.Seconds()),
		Tokens:         h.verifier.Status(),
	}
	if state.LastError != nil {
		answer.LastError = state.LastError.Error()
	}
	if h.outbound != nil {
		answer.Outbound = h.outbound.Status()
	}

	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	for i, port := range h.app.Ports {
		err := h.checkPort(ctx, port)
		answer.Ports = append(answer.Ports, config.PortStatus{Port: port, Answers: err == nil})
		if i == 0 {
			answer.App = new(answer.Ports[0])
		}
		if i == 0 && err != nil {
			answer.App.Error = err.Error()
		}
	}
	encoded, _ := json.Marshal(answer) // It holds only text and numbers.
	return append(encoded, '\n')
}

func (p *proxy) checkPort(ctx context.Context, port int32) error {
	ctx, cancel := context.WithTimeout(ctx, portCheckTimeout)
	defer cancel()
	return p.addresses.Check(ctx, port)
}
