package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

const loopback = "127.0.0.1"

// Ports are handed out in turn from below the ephemeral range, so that no
// outgoing connection takes one between our check and its use.
const (
	firstPort = 20000
	portCount = 12000
)

var portCounter atomic.Int64

func init() {
	// A random start keeps test binaries that run at the same time apart.
	portCounter.Store(rand.Int64N(portCount))
}

// FreeAddress returns an unused loopback HOST:PORT.
func FreeAddress() string {
	for range portCount {
		offset := portCounter.Add(1) % portCount
		address := fmt.Sprintf("%s:%d", loopback, firstPort+offset)
		listener, err := net.Listen("tcp", address)
		if err != nil {
			continue
		}
		listener.Close()
		return address
	}
	panic("no free port on " + loopback)
}
