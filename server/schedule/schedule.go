// Package schedule holds the rules for the built-in CA's lifetimes, which the
// server and the Helm plugin both apply.
package schedule

import (
	"errors"
	"time"
)

// Schedule sets the lifetimes of the built-in certificates.
type Schedule struct {
	CALifetime   time.Duration
	LeafLifetime time.Duration
	// Overlap is how long an old CA stays in caBundle beside its successor.
	// Replicas change over halfway, leaving the same margin on either side.
	Overlap time.Duration
}

// Validate rejects a schedule under which a certificate could expire while in use.
func (s Schedule) Validate() error {
	switch {
	case s.Overlap < time.Second:
		return errors.New("the CA overlap must be at least 1s")
	case s.LeafLifetime < 6*time.Second:
		return errors.New("the leaf lifetime must be at least 6s")
	case s.CALifetime < 4*s.Overlap || s.CALifetime < 10*time.Second:
		return errors.New("the CA lifetime must be at least 10s and four times the overlap, which has to fit in its last third")
	}
	return nil
}
