package preview

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/parallel"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

// podList is a v1 List. Its items stay encoded, so that fields newer than our Go types are kept.
type podList struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Items      []json.RawMessage `json:"items"`
}

// listFormat writes a List one Pod at a time, since converting a large one as a whole takes gigabytes.
type listFormat struct {
	encode func(pods ...json.RawMessage) ([]byte, error)
	// head and tail are the text that encode puts around the items, and separator is that between two of them.
	head, separator, tail string
}

// WriteJSON prints the Pods that the webhook admits, as a v1 List.
func (v *View) WriteJSON(w io.Writer) error {
	return v.writeList(w, listFormat{
		encode:    listAsJSON,
		head:      "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [\n",
		separator: ",\n",
		tail:      "\n  ]\n}\n",
	})
}

// WriteYAML prints the same List as WriteJSON.
func (v *View) WriteYAML(w io.Writer) error {
	return v.writeList(w, listFormat{encode: listAsYAML, head: "apiVersion: v1\nitems:\n", tail: "kind: List\n"})
}

func (v *View) writeList(w io.Writer, format listFormat) error {
	admitted := lists.Filter(v.Entries, func(entry Entry) bool { return !entry.isRefused() })
	if len(admitted) == 0 {
		empty, _ := format.encode() // Only a Pod can make it fail.
		_, err := w.Write(empty)
		return err
	}

	type encoded struct {
		list []byte
		err  error
	}
	encode := func(entry Entry) encoded {
		list, err := format.encode(entry.nextJSON.unpack())
		return encoded{list: list, err: err}
	}
	lead := format.head
	for _, one := range parallel.Stream(admitted, encode) {
		if one.err != nil {
			return one.err
		}
		item := one.list[len(format.head) : len(one.list)-len(format.tail)]
		if _, err := fmt.Fprintf(w, "%s%s", lead, item); err != nil {
			return err
		}
		lead = format.separator
	}
	_, err := io.WriteString(w, format.tail)
	return err
}

func listAsJSON(pods ...json.RawMessage) ([]byte, error) {
	var encoded bytes.Buffer
	err := report.WriteJSON(&encoded, podList{APIVersion: "v1", Kind: "List", Items: append([]json.RawMessage{}, pods...)})
	return encoded.Bytes(), err
}

func listAsYAML(pods ...json.RawMessage) ([]byte, error) {
	// listAsJSON escapes the control characters that the YAML converter would reject.
	encoded, err := listAsJSON(pods...)
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML(encoded)
}
