package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// findAbsurdQuantity looks through the Kubernetes types in the file, on which the strict decoder would hang.
func findAbsurdQuantity(encoded []byte) (absurd problem.Problem, found bool) {
	check := func(decoder *jsontext.Decoder, target *resource.Quantity) error {
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		err = json.Unmarshal(value, target, parse.LimitedQuantities())
		if errors.Is(err, parse.ErrQuantityOutOfRange) && !found {
			path := strings.Join(slices.Collect(decoder.StackPointer().Tokens()), ".")
			absurd = problem.Problem{Path: path, Message: parse.ErrQuantityOutOfRange.Error()}
			found = true
		}
		return nil
	}
	// Like the strict decoder, this one goes on after a value of the wrong type, and leaves it to that one to report.
	_ = json.Unmarshal(encoded, new(Config), jsonv1.DefaultOptionsV1(), json.WithUnmarshalers(json.UnmarshalFromFunc(check)))
	return absurd, found
}
