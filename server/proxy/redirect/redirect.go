// Package redirect writes the firewall rules that send the app's ports to the proxy and close a Pod's other ports.
package redirect

import (
	"cmp"
	"fmt"
	"io"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Run writes the rules into the network namespace of this process, in place of those of an earlier run.
// It writes all of them or none, and after an error the app must not start.
func Run(getenv func(string) string, out io.Writer) error {
	v, err := readVariables(getenv)
	if err != nil {
		return fmt.Errorf("%w. The webhook sets this container's environment, so remove whatever changes it, "+
			"and use a proxy image of the webhook's version", err)
	}
	if err := writeTable(v); err != nil {
		return fmt.Errorf("cannot write the Pod's firewall rules: %w. They need the capability NET_ADMIN, and Linux 5.2 or later with nftables. "+
			"Without those, use capture: port (the annotation kagenti.io/capture, or the chart's value defaults.proxy.capture)", err)
	}
	fmt.Fprintf(out, "the app's ports (%s) go to the proxy; TCP %s and the excluded ports (%s) are open\n",
		cmp.Or(getenv(config.AppPortVariable), "none"),
		getenv(config.OpenPortsVariable),
		cmp.Or(getenv(config.ExcludedPortsVariable), "none"))
	return nil
}
