//go:build !race

package property

// sampleDivisor divides the number of generated Pods. Without the race detector, all of them are checked.
const sampleDivisor = 1
