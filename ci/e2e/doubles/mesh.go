package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strconv"
	"strings"
)

const (
	// ztunnelMark is on every socket that Istio's ztunnel opens inside a Pod.
	ztunnelMark = 0x539
	// istioAgentPort is where Istio's agent takes the kubelet's probes, and publishes the merged metrics.
	istioAgentPort = "15020"
)

// meshProxy stands in for the proxy of a service mesh. It lets everyone in, speaks only HTTP/1, and prints each delivery.
type meshProxy struct {
	// delivery is how it calls the app: istio, istio-loopback, ztunnel or linkerd.
	delivery string
	// probers and scrape are the values of ISTIO_KUBE_APP_PROBERS and ISTIO_PROMETHEUS_ANNOTATIONS.
	probers map[string]istioProber
	scrape  struct{ Port, Path string }
}

// istioProber is a call that Istio's agent makes for the kubelet.
type istioProber struct {
	HTTPGet struct {
		Port uint16
		Path string
	}
}

// connectionKey finds a request's connection in its context.
type connectionKey struct{}

func startMeshProxy(args []string) {
	var m meshProxy
	var ownPorts []string
	flags := flag.NewFlagSet("mesh", flag.ExitOnError)
	flags.StringVar(&m.delivery, "delivery", "", "istio, istio-loopback, ztunnel or linkerd")
	inbound := flags.String("inbound", "", "the port to which the mesh's rules send callers")
	outbound := flags.String("outbound", "", "the port to which they send the Pod's own calls")
	flags.Func("port", "a port of the mesh's own; may be repeated", func(port string) error {
		ownPorts = append(ownPorts, port)
		return nil
	})
	flags.Func("ISTIO_KUBE_APP_PROBERS", "that variable", func(value string) error {
		return json.Unmarshal([]byte(value), &m.probers)
	})
	flags.Func("ISTIO_PROMETHEUS_ANNOTATIONS", "that variable", func(value string) error {
		return json.Unmarshal([]byte(value), &m.scrape)
	})
	_ = flags.Parse(args) // It exits on an error.

	serveRedirected(*inbound, m.deliver)
	serveRedirected(*outbound, m.sendOut)
	for _, port := range ownPorts {
		handler := http.HandlerFunc(reportRequest)
		if port == istioAgentPort {
			handler = m.actAsIstioAgent
		}
		serveOn(listen(":"+port), handler)
	}
}

// serveRedirected tells handle where each request was going before the mesh's rules sent it to this port.
func serveRedirected(port string, handle func(http.ResponseWriter, *http.Request, netip.AddrPort)) {
	listener := listen(":" + port)
	server := &http.Server{
		ConnContext: func(ctx context.Context, connection net.Conn) context.Context {
			return context.WithValue(ctx, connectionKey{}, connection)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			destination, err := originalDestination(request.Context().Value(connectionKey{}).(*net.TCPConn))
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			// Linkerd's proxies call each other on this port itself.
			if strconv.Itoa(int(destination.Port())) == port {
				reportRequest(w, request)
				return
			}
			handle(w, request, destination)
		}),
	}
	go func() { exitOnError(server.Serve(listener)) }()
}

func (m meshProxy) deliver(w http.ResponseWriter, request *http.Request, destination netip.AddrPort) {
	fmt.Println("delivering to", destination)
	var from caller
	switch m.delivery {
	case "istio":
		from.source = istioSource(destination.Addr())
	case "istio-loopback":
		destination = netip.AddrPortFrom(loopbackLike(destination.Addr()), destination.Port())
	case "ztunnel":
		from.mark = ztunnelMark
		from.source = netip.MustParseAddrPort(request.RemoteAddr).Addr().String()
	case "linkerd":
		// It makes an ordinary call to the Pod's address.
	default:
		exitOnError(fmt.Errorf("no such delivery: %s", m.delivery))
	}
	from.forward(w, request, destination.String(), request.URL.Path)
}

func (m meshProxy) sendOut(w http.ResponseWriter, request *http.Request, destination netip.AddrPort) {
	var from caller
	if m.delivery == "ztunnel" {
		from.mark = ztunnelMark
	}
	from.forward(w, request, destination.String(), request.URL.Path)
}

// actAsIstioAgent makes HTTP probes at the Pod's address, and fetches the app's metrics on loopback.
func (m meshProxy) actAsIstioAgent(w http.ResponseWriter, request *http.Request) {
	pod := netip.MustParseAddrPort(request.Context().Value(http.LocalAddrContextKey).(net.Addr).String()).Addr()
	if request.URL.Path == "/stats/prometheus" {
		caller{}.forward(w, request, net.JoinHostPort(loopbackLike(pod).String(), m.scrape.Port), m.scrape.Path)
		return
	}
	if !strings.HasPrefix(request.URL.Path, "/app-") {
		reportRequest(w, request)
		return
	}
	prober, ok := m.probers[request.URL.Path]
	if !ok {
		http.NotFound(w, request)
		return
	}
	destination := netip.AddrPortFrom(pod, prober.HTTPGet.Port)
	caller{source: istioSource(pod)}.forward(w, request, destination.String(), prober.HTTPGet.Path)
}

// forward passes a request on over a new connection. If that fails, it answers 502 with the cause.
func (c caller) forward(w http.ResponseWriter, request *http.Request, address, path string) {
	proxy := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = address
			r.Out.URL.Path = path
		},
		Transport: &http.Transport{DialContext: c.dial, DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(w, request)
}

// istioSource is where Istio's sidecar calls that address from.
func istioSource(address netip.Addr) string {
	if address.Is4() {
		return "127.0.0.6"
	}
	return "::6"
}

func loopbackLike(address netip.Addr) netip.Addr {
	if address.Is4() {
		return netip.MustParseAddr("127.0.0.1")
	}
	return netip.IPv6Loopback()
}
