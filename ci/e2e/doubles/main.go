// Command doubles stands in for the classic AuthBridge programs, and for an agent, its callers and its issuer.
// Each sidecar's double exits at the first thing that the real program needs and the injector did not give it.
package main

import (
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

// spiffeHelperRole is the real helper's argument. The injector sets that container's command, so no role can be added.
const spiffeHelperRole = "-config=" + helperConfigFile

// container is the file system that a double sees.
type container struct {
	// root is "/", except in tests.
	root string
}

func (c container) path(name string) string {
	return filepath.Join(c.root, name)
}

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)

	c := container{root: "/"}
	role := os.Args[1]
	args := os.Args[2:]
	switch role {
	case "app":
		exitOnError(c.runApp(os.Stdout))
		return
	case "request":
		exitOnError(runRequest(args, os.Stdout))
		return
	case "agent":
		exitOnError(parseAgent(args).start())
	case "issuer":
		exitOnError(startIssuer(args))
	default:
		exitOnError(c.startSidecar(role))
	}
	<-stop
}

// startSidecar does a role's first steps, and leaves its servers running in the background.
func (c container) startSidecar(role string) error {
	switch role {
	case "pause":
		return nil
	case spiffeHelperRole:
		return c.writeToken()
	case "envoy-proxy":
		if err := checkStandaloneProxyEnv(); err != nil {
			return err
		}
		return c.startProxy()
	case "authbridge":
		if err := c.prepareCombinedSidecar(); err != nil {
			return err
		}
		return c.startProxy()
	default:
		return fmt.Errorf("no such role: %s", role)
	}
}

// requireEnv fails at the first variable that is unset or empty.
func requireEnv(names ...string) error {
	for _, name := range names {
		if os.Getenv(name) == "" {
			return fmt.Errorf("%s is not set", name)
		}
	}
	return nil
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
