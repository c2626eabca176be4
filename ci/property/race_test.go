//go:build race

package property

// The race detector makes the engine and the JSON libraries about ten times slower, so a run with it checks
// only the first quarter of the Pods. "make test" runs without it, and checks them all.
const sampleDivisor = 4
