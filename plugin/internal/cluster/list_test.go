package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestListScope(t *testing.T) {
	eight := strings.Fields("a b c d e f g h")
	tests := []struct {
		name       string
		namespaces []string
		want       []string
	}{
		{name: "none", namespaces: nil, want: nil},
		{name: "repeats count once", namespaces: slices.Concat(eight, eight), want: eight},
		{name: "many are listed cluster-wide", namespaces: append([]string{"i"}, eight...), want: []string{""}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, listScope(test.namespaces))
		})
	}
}
