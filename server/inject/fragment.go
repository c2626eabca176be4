package inject

import (
	stdjson "encoding/json"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
)

// fragment is a piece of a Pod, encoded ahead of time, with the draft's view of it.
type fragment[View any] struct {
	encoded []byte
	view    View
}

type (
	containerFragment = fragment[container]
	volumeFragment    = fragment[volume]
	mountFragment     = fragment[mount]
	envFragment       = fragment[named]
)

func newFragment[View any, T corev1.Container | corev1.Volume | corev1.VolumeMount | corev1.EnvVar](value T) fragment[View] {
	f := fragment[View]{encoded: encode(value)}
	if err := json.Unmarshal(f.encoded, &f.view); err != nil {
		panic(err) // a view is a subset of the type that was just encoded
	}
	return f
}

// encode uses the standard library, whose rules the Kubernetes types are tagged for.
func encode[T any](value T) []byte {
	data, err := stdjson.Marshal(value)
	if err != nil {
		panic(err) // only our own plain values are encoded
	}
	return data
}

// quote appends text as a JSON string, without the cost of reflection.
func quote(to []byte, text string) []byte {
	to, _ = jsontext.AppendQuote(slices.Grow(to, len(text)+len(text)/4+2), text) // it replaces what is not UTF-8, as encode does
	return to
}
