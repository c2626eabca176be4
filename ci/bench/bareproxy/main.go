// Command bareproxy is the benchmark's floor: an httputil.ReverseProxy that checks and logs nothing.
// It is a program of its own, so that its heap holds nothing else.
//
//	bareproxy LISTEN_ADDRESS APP_ADDRESS
package main

import (
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
)

func main() {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: os.Args[2]})
	// With the default of two, it would spend its time on new connections.
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	log.Fatal(http.ListenAndServe(os.Args[1], proxy))
}
