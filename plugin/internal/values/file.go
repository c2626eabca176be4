package values

import (
	"bytes"
	"io"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// readFile adds the documents of one values file, and reports what Helm would reject or ignore in it.
func (v *Values) readFile(file string, stdin io.Reader) {
	text, err := manifests.ReadText(file, stdin)
	if err != nil {
		v.Problems.Add(manifests.Unreadable(file, err))
		return
	}

	name := manifests.DisplayName(file)
	if file == manifests.Stdin && len(bytes.TrimSpace(text)) == 0 {
		v.reportUnreadable(finding.Position{File: name},
			"it is empty",
			"check whether the command that wrote it failed; write {} for no values")
	}

	documents, problems := manifests.Documents(name, text)
	v.Problems.Add(problems...)
	for i, document := range documents {
		start, _ := document.Locate(nil)
		tree, isTree := document.Value.(Tree)
		if !isTree {
			v.reportUnreadable(start, "values must be a mapping", "write key: value pairs")
			continue
		}
		if tree["apiVersion"] != nil && tree["kind"] != nil {
			// The other documents are most likely manifests too, and one finding is enough.
			v.reportUnreadable(start, "this is a manifest", "-f takes the chart's values; name manifests without it")
			return
		}

		v.documents = append(v.documents, document)
		if i > 0 {
			v.reportIgnored(finding.Subject{Position: start},
				"Helm 3 ignores all but the first document of a file; Helm 4 merges them, as this check does",
				"merge it into the first, or move it to its own file")
		}
		for _, key := range document.ShadowedKeys() {
			v.reportIgnored(finding.Subject{Object: strings.Join(key.Path, "."), Position: key.At},
				"the same key comes again below, and replaces this one whole",
				"merge the two")
		}
	}
}

func (v *Values) reportUnreadable(position finding.Position, cause, fix string) {
	v.Problems.Add(finding.Finding{
		Code:     finding.UnreadableInput,
		Severity: finding.Error,
		Subject:  finding.Subject{Position: position},
		Message:  cause,
		Fix:      fix,
	})
}

func (v *Values) reportIgnored(subject finding.Subject, cause, fix string) {
	v.Problems.Add(finding.Finding{
		Code:     finding.NoEffect,
		Severity: finding.Warning,
		Subject:  subject,
		Message:  cause,
		Fix:      fix,
	})
}
