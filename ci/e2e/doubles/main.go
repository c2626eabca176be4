// Command doubles plays the AuthBridge programs and an agent. Each exits at the
// first thing that the real one needs and the injector did not give it.
package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"regexp"
	"strconv"
	"syscall"
	"time"
)

const tokenFile = "/opt/jwt_svid.token"

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	switch role := os.Args[1]; role {
	case "pause":
	case "app":
		app()
		return
	case "-config=/etc/spiffe-helper/helper.conf":
		spiffeHelper()
	case "envoy-proxy":
		if _, set := os.LookupEnv("SPIRE_ENABLED"); set {
			log.Fatal("SPIRE_ENABLED would change how the proxy authenticates")
		}
		go proxy()
	case "authbridge":
		if env("SPIRE_ENABLED") == "true" {
			spiffeHelper()
		}
		if env("CLIENT_REGISTRATION_ENABLED") == "true" && env("KEYCLOAK_ADMIN_PASSWORD") != "" {
			write(env("CLIENT_ID_FILE"), env("CLIENT_NAME"), 0o644)
			write(env("SECRET_FILE_PATH"), "registered", 0o644)
		}
		go proxy()
	default:
		log.Fatal("no such role: ", role)
	}
	<-stop
}

// app dials out at once, with no retry. It calls the cluster's own API address,
// so that nothing leaves the cluster if the redirect is missing.
func app() {
	response, err := http.Get("http://" + net.JoinHostPort(env("KUBERNETES_SERVICE_HOST"), env("KUBERNETES_SERVICE_PORT")))
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Printf("%s\n", must(io.ReadAll(response.Body)))
	if secret, err := os.ReadFile("/shared/client-secret.txt"); err == nil {
		fmt.Printf("the app reads %s\n", secret)
	}
}

func spiffeHelper() {
	must(os.Stat("/spiffe-workload-api"))
	mode := uint64(0o600)
	if setting := regexp.MustCompile(`jwt_svid_file_mode = (\d+)`).FindSubmatch(must(os.ReadFile("/etc/spiffe-helper/helper.conf"))); setting != nil {
		mode = must(strconv.ParseUint(string(setting[1]), 8, 32))
	}
	write(tokenFile, "e30."+base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"spiffe://test/agent"}`))+".x", os.FileMode(mode))
}

// proxy starts as late as the real one, reads its credentials once, and answers in place of the destination.
func proxy() {
	env("ISSUER")
	must(os.Stat("/etc/envoy/envoy.yaml"))
	time.Sleep(2 * time.Second)
	outbound := must(net.Listen("tcp", ":15123"))
	var id, secret []byte
	for start := time.Now(); (id == nil || secret == nil) && time.Since(start) < time.Minute; time.Sleep(200 * time.Millisecond) {
		id, _ = os.ReadFile(env("CLIENT_ID_FILE"))
		secret, _ = os.ReadFile(env("CLIENT_SECRET_FILE"))
	}
	_, err := os.ReadFile(tokenFile)
	answer := fmt.Sprintf("proxied by uid %d as %s with %s; token readable: %t", os.Getuid(), id, secret, err == nil)
	go func() { log.Fatal(http.ListenAndServe(":9090", nil)) }()
	log.Fatal(http.Serve(outbound, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) })))
}

func env(name string) string {
	if os.Getenv(name) == "" {
		log.Fatal(name, " is not set")
	}
	return os.Getenv(name)
}

func write(file, content string, mode os.FileMode) {
	if err := os.WriteFile(file, []byte(content), mode); err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
