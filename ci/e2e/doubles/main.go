// Command doubles stands in for an agent, its callers and its issuer, and for the node's pause container.
//
//	double agent|probed|issuer|mesh|pause [FLAG]...
//	double request|load [FLAG]... URL
//	double cat PATTERN
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

func main() {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()

	role := os.Args[1]
	args := os.Args[2:]
	switch role {
	case "agent":
		exitOnError(parseAgent(args).serve(stopping))
	case "probed":
		runProbedApp(stopping, args)
	case "issuer":
		startIssuer(args)
		<-stopping.Done()
	case "mesh":
		startMeshProxy(args)
		<-stopping.Done()
	case "pause":
		<-stopping.Done()
	case "request":
		exitOnError(runRequest(args, os.Stdout))
	case "load":
		exitOnError(runLoad(args, os.Stdin, os.Stdout))
	case "cat":
		exitOnError(printFiles(args[0]))
	default:
		exitOnError(fmt.Errorf("no such role: %s", role))
	}
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// printFiles is for an image that has no other program.
func printFiles(pattern string) error {
	paths, err := filepath.Glob(pattern)
	for _, path := range paths {
		content, _ := os.ReadFile(path) // A file in /proc goes with its process, and the test notices what is missing.
		os.Stdout.Write(content)
	}
	return err
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The caller notices an answer that is cut short.
}

func bearerToken(request *http.Request) string {
	return strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
}
