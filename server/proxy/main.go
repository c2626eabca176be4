// Command kagenti-proxy runs beside an agent, and lets only callers with a valid token through to it.
// It also gives the agent's own calls their tokens.
// With an argument, it does one step of the Pod's start or end, and exits.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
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
  kagenti-proxy [FLAG]...   check each request for the app, and give the app's own calls their tokens
  kagenti-proxy redirect    send the app's ports to the proxy, and close the Pod's other ports
  kagenti-proxy install     copy this program to where the app's containers can run it
  kagenti-proxy hook JSON   call one of the app's HTTP lifecycle hooks
  kagenti-proxy await       wait until the proxy takes the app's own calls
  kagenti-proxy drain       move callers to other Pods, and wait until the app stops listening

The webhook injects these commands, and the environment variables that configure them.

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
		err = redirectAndInstall()
	case flag.NArg() == 1 && flag.Arg(0) == config.InstallCommand:
		err = install(os.Getenv(config.HookProgramVariable))
	case flag.NArg() == 2 && flag.Arg(0) == config.HookCommand:
		err = runHook(flag.Arg(1))
	case flag.NArg() == 1 && flag.Arg(0) == config.AwaitCommand:
		err = awaitOutbound(context.Background(), os.Getenv)
	case flag.NArg() == 1 && flag.Arg(0) == config.DrainCommand:
		err = requestDrain(os.Getenv)
	default:
		err = errors.New("unknown arguments; see kagenti-proxy --help")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "kagenti-proxy:", err)
		os.Exit(1)
	}
}

func redirectAndInstall() error {
	if err := redirect.Run(os.Getenv, os.Stdout); err != nil {
		return err
	}
	if path := os.Getenv(config.HookProgramVariable); path != "" {
		return install(path)
	}
	return nil
}

func serveUntilSignal(bindAddress string) error {
	output := newLogWriter(os.Stdout)
	defer output.Flush()
	slog.SetDefault(slog.New(slog.NewJSONHandler(output, nil)))
	// net/http logs the bytes that a host sends after its answer, which may echo a token.
	log.SetOutput(io.Discard)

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
