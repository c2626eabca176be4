// Command doubles stands in for an agent, its callers and its issuer, and for the node's pause container.
//
//	double agent|request|issuer|pause [FLAG]...
package main

import (
	"log"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)

	role := os.Args[1]
	args := os.Args[2:]
	switch role {
	case "request":
		exitOnError(runRequest(args, os.Stdout))
		return
	case "agent":
		exitOnError(parseAgent(args).start())
	case "issuer":
		exitOnError(startIssuer(args))
	case "pause":
	default:
		log.Fatalf("no such role: %s", role)
	}
	<-stop
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
