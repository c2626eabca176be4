// Command kagenti-proxy runs beside an agent, and lets only callers with a valid token through to it.
// With the argument "redirect", it writes the Pod's firewall rules and exits.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/redirect"
)

// version is set by the build.
var version = "dev"

const usage = `Usage:
  kagenti-proxy [FLAG]...   check the token of each request for the app
  kagenti-proxy redirect    send the app's port to the proxy, and close the Pod's other ports

Both are configured by the environment variables that the webhook injects.

`

func main() {
	bindAddress := flag.String("bind-address", "", "the IP address to listen on; empty means all")
	showVersion := flag.Bool("version", false, "print the version and exit")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()

	var err error
	switch {
	case *showVersion:
		fmt.Println(version)
	case flag.NArg() == 0:
		err = serveUntilSignal(*bindAddress)
	case flag.NArg() == 1 && flag.Arg(0) == config.RedirectCommand:
		err = redirect.Run(os.Getenv, os.Stdout)
	default:
		err = errors.New("unknown arguments; see kagenti-proxy --help")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "kagenti-proxy:", err)
		os.Exit(1)
	}
}

func serveUntilSignal(bindAddress string) error {
	output := newLogWriter(os.Stdout)
	defer output.Flush()
	slog.SetDefault(slog.New(slog.NewJSONHandler(output, nil)))

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	// A second signal then ends the process without waiting for its requests.
	context.AfterFunc(ctx, stop)

	p, err := newProxy(os.Getenv)
	if err != nil {
		return err
	}
	configureGarbageCollector(p.memoryLimit)
	return p.serve(ctx, bindAddress)
}
