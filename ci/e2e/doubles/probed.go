package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

const (
	// probeHeader must be in an HTTP probe, with the value "kubelet".
	probeHeader = "X-Probe"
	// probeBody is the answer to an HTTP probe, which no caller without a token may see.
	probeBody = "private health report"
	// healthService is the only service that a gRPC probe may ask for.
	healthService = "e2e.Agent"
	// hookDuration is ample time for a SIGTERM to arrive, if the kubelet does not wait for the hook.
	hookDuration = time.Second
)

// probedApp answers the kubelet's probes and hooks, and fails its probes when it is told to.
// It prints a line for each hook, and for its SIGTERM.
type probedApp struct {
	address    string
	server     *http.Server
	sick       atomic.Bool
	grpcHealth *health.Server
}

func runProbedApp(stopping context.Context, args []string) {
	flags := flag.NewFlagSet("probed", flag.ExitOnError)
	address := flags.String("listen", "", "the address for HTTP and gRPC, in place of HOST and PORT")
	tlsAddress := flags.String("listen-tls", "", "an address for HTTPS probes")
	keyPair := flags.String("tls", "", "the certificate and its key for that address, in PEM")
	controlAddress := flags.String("listen-control", "", "an address for /fail, /close and /recover")
	_ = flags.Parse(args) // It exits on an error.

	app := &probedApp{address: cmp.Or(*address, agent{}.address()), grpcHealth: health.NewServer()}
	if *tlsAddress != "" {
		serveHTTPS(*tlsAddress, []byte(*keyPair), http.HandlerFunc(app.answerProbe))
	}
	if *controlAddress != "" {
		serveOn(listen(*controlAddress), app.controls())
	}
	app.open()
	<-stopping.Done()
	fmt.Println("SIGTERM")
}

// open listens, and passes every probe.
func (a *probedApp) open() {
	a.grpcHealth.SetServingStatus(healthService, healthv1.HealthCheckResponse_SERVING)
	a.sick.Store(false)

	mux := http.NewServeMux()
	mux.Handle(healthv1.Health_Check_FullMethodName, newGRPCHealth(a.grpcHealth))
	mux.HandleFunc("GET /private/ready", a.answerProbe)
	mux.HandleFunc("GET /private/alive", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/hooks/{name}", runHook)

	a.server = serveOn(listen(a.address), mux)
}

func newGRPCHealth(statuses *health.Server) *grpc.Server {
	server := grpc.NewServer()
	healthv1.RegisterHealthServer(server, statuses)
	return server
}

// controls are called one at a time, in this order.
func (a *probedApp) controls() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/fail", func(http.ResponseWriter, *http.Request) {
		a.sick.Store(true)
		a.grpcHealth.SetServingStatus(healthService, healthv1.HealthCheckResponse_NOT_SERVING)
	})
	mux.HandleFunc("/close", func(http.ResponseWriter, *http.Request) {
		exitOnError(a.server.Close())
	})
	mux.HandleFunc("/recover", func(http.ResponseWriter, *http.Request) {
		a.open()
	})
	return mux
}

func (a *probedApp) answerProbe(w http.ResponseWriter, request *http.Request) {
	if request.Header.Get(probeHeader) != "kubelet" {
		http.Error(w, "the header "+probeHeader+" is missing", http.StatusBadRequest)
		return
	}
	if a.sick.Load() {
		http.Error(w, probeBody, http.StatusInternalServerError)
		return
	}
	fmt.Fprint(w, probeBody)
}

func runHook(_ http.ResponseWriter, request *http.Request) {
	fmt.Println(request.PathValue("name"), "began")
	time.Sleep(hookDuration)
	fmt.Println(request.PathValue("name"), "ended")
}
