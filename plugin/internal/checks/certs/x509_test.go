package certs

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
)

func TestExpiresSoon(t *testing.T) {
	tests := []struct {
		name  string
		from  int
		until int
		want  bool
	}{
		{name: "long-lived, far from its expiry", from: -300, until: 31, want: false},
		{name: "long-lived, near its expiry", from: -300, until: 29, want: true},
		{name: "short-lived, just past its renewal", from: -62, until: 28, want: false},
		{name: "short-lived, in the last quarter of its life", from: -70, until: 20, want: true},
	}
	in := checks.NewInput(agents.New(NewSnapshot(t), ""), WarnWithin)
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			ca := NewCA(t, "ca", test.from, test.until)
			assert.Equal(t, test.want, expiresSoon(in, ca.Certificate))
		})
	}
}
