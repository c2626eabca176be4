// Package podgen generates Pods, AgentRuntimes, and configurations for the engine, from a seed.
package podgen

import "math/rand/v2"

// Generator gives the same sequence of objects for the same seed.
type Generator struct {
	random *rand.Rand
}

// New returns a Generator.
func New(seed uint64) Generator {
	return Generator{random: rand.New(rand.NewPCG(seed, 0))}
}

// OneIn is true about once in n calls.
func (g Generator) OneIn(n int) bool {
	return g.random.IntN(n) == 0
}

// Pick returns one of the options. List an option twice to make it twice as likely.
func Pick[T any](g Generator, options ...T) T {
	return options[g.random.IntN(len(options))]
}
