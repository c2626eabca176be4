// Package testenv runs real Kubernetes, Helm, the server and the proxy for the demo, the tests and the benchmarks.
package testenv
