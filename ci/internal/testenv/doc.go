// Package testenv runs real Kubernetes, Helm and the server for the demo, the tests and the benchmarks.
package testenv
