package compat

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/tools/go/packages"
)

func TestIncompatibleAPIChanges(t *testing.T) {
	const (
		notice = `type Notice struct{ Cause string }; func (Notice) String() string { return "" };`
		skips  = `func Skips() []Notice { return nil };`
		alias  = `import "example/internal/moved"; type Notice = moved.Notice;`
	)
	tests := []struct {
		name     string
		current  string
		internal string
		want     []string
	}{
		{name: "nothing changes", current: notice + skips},
		{name: "a function is added", current: notice + skips + `func New() {}`},
		{name: "a function is removed", current: notice, want: []string{"example: Skips: removed"}},
		{
			name:    "a signature changes",
			current: notice + `func Skips(int) []Notice { return nil }`,
			want:    []string{"example: Skips: changed from func() []Notice to func(int) []Notice"},
		},
		{name: "a type moves behind an alias", current: alias + skips, internal: notice},
		{
			name:     "a type moves and is renamed",
			current:  `import "example/internal/moved"; type Notice = moved.Message;` + skips,
			internal: `type Message struct{ Cause string }; func (Message) String() string { return "" }`,
		},
		{
			name:     "a moved type loses a field",
			current:  alias + skips,
			internal: `type Notice struct{}; func (Notice) String() string { return "" }`,
			want:     []string{"example: Notice.Cause: removed"},
		},
		{
			name:     "a moved type loses a method",
			current:  alias + skips,
			internal: `type Notice struct{ Cause string }`,
			want:     []string{"example: Notice.String: removed"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			released := typeCheck(t, "example", "package example;"+notice+skips, nil)
			internal := typeCheck(t, "example/internal/moved", "package moved;"+test.internal, nil)
			current := typeCheck(t, "example", "package example;"+test.current, internal)

			releasedAPI := publicPackages([]*packages.Package{released})
			currentAPI := publicPackages([]*packages.Package{current, internal})
			assert.Equal(t, test.want, incompatibleAPIChanges(releasedAPI, currentAPI))
		})
	}
}

func TestARemovedPackageIsIncompatible(t *testing.T) {
	released := publicPackages([]*packages.Package{typeCheck(t, "example", "package example", nil)})
	assert.Equal(t, []string{"example: removed"}, incompatibleAPIChanges(released, nil))
}

func TestPublicPackages(t *testing.T) {
	public := publicPackages([]*packages.Package{
		typeCheck(t, "example/server", "package main", nil),
		typeCheck(t, "example/server/inject", "package inject", nil),
		typeCheck(t, "example/server/internal/certs", "package certs", nil),
	})
	assert.Equal(t, []string{"example/server/inject"}, slices.Collect(maps.Keys(public)))
}
