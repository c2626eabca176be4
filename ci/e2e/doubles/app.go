package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
)

// runApp makes one outbound request at once, with no retry, and prints the response.
// It calls the cluster's own API address, so that nothing leaves the cluster if the redirect is missing.
func (c container) runApp(out io.Writer) error {
	if err := requireEnv("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"); err != nil {
		return err
	}
	address := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	response, err := http.Get("http://" + address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s\n", body)

	// Only an app that mounts the shared volume has this file.
	secret, err := os.ReadFile(c.path("/shared/client-secret.txt"))
	if err == nil {
		fmt.Fprintf(out, "the app reads %s\n", secret)
	}
	return nil
}
