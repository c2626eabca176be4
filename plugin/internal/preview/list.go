package preview

import (
	"bytes"
	"encoding/json"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

// podList is a v1 List. Its items stay encoded, so that fields newer than our Go types are kept.
type podList struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Items      []json.RawMessage `json:"items"`
}

// WriteJSON prints the Pods that the webhook admits, as a v1 List.
func (v *View) WriteJSON(w io.Writer) error {
	list := podList{APIVersion: "v1", Kind: "List", Items: []json.RawMessage{}}
	for _, entry := range v.Entries {
		if !entry.isRefused() {
			list.Items = append(list.Items, entry.NextJSON)
		}
	}
	return report.WriteJSON(w, list)
}

// WriteYAML prints the same List as WriteJSON.
func (v *View) WriteYAML(w io.Writer) error {
	// WriteJSON escapes the control characters that the YAML converter would reject.
	var encoded bytes.Buffer
	if err := v.WriteJSON(&encoded); err != nil {
		return err
	}
	text, err := yaml.JSONToYAML(encoded.Bytes())
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	return err
}
