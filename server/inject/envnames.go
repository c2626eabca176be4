package inject

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// envNames is the names in a container's env. Variables are most of a large Pod, so
// the decoder only checks each one, and fills in no struct.
type envNames struct {
	// joined has each name between two zero bytes, which no valid name holds.
	joined []byte
	added  []string
	count  int
}

func (e *envNames) has(name string) bool {
	var buffer [64]byte
	return slices.Contains(e.added, name) || bytes.Contains(e.joined, append(append(append(buffer[:0], 0), name...), 0))
}

func (e *envNames) add(name string) {
	e.added, e.count = append(e.added, name), e.count+1
}

func (e *envNames) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if first, err := dec.ReadToken(); err != nil || first.Kind() == 'n' {
		return err
	} else if first.Kind() != '[' {
		return errors.New("env is not a list")
	}
	*e = envNames{joined: make([]byte, 1, 256)}
	for ; dec.PeekKind() != ']'; e.count++ {
		variable, err := dec.ReadValue()
		if err != nil {
			return err
		}
		// The API server writes the name first, and needs no escapes for it. Anything else is decoded in full.
		rest, nameFirst := bytes.CutPrefix(variable, []byte(`{"name":"`))
		name, _, _ := bytes.Cut(rest, []byte(`"`))
		if !nameFirst || bytes.IndexByte(name, '\\') >= 0 {
			var decoded named
			if err := json.Unmarshal(variable, &decoded); err != nil {
				return err
			}
			name = []byte(decoded.Name)
		}
		e.joined = append(append(e.joined, name...), 0)
	}
	_, err := dec.ReadToken()
	return err
}
