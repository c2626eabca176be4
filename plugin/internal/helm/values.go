// Package helm merges values and renders charts with Helm's own code.
package helm

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	helmvalues "helm.sh/helm/v3/pkg/cli/values"
	"helm.sh/helm/v3/pkg/getter"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Tree is a mapping of values, as Helm holds it.
type Tree = map[string]any

// Values are merged values, with the documents that they come from.
type Values struct {
	Tree      Tree
	Documents []*manifests.Document
	// Problems are the files, or parts of them, that Helm would not read.
	Problems finding.List
}

// Add merges the documents of one values file over the values so far.
func (v *Values) Add(documents []*manifests.Document) {
	for _, document := range v.Record(documents) {
		v.Merge(document.Value.(Tree))
	}
}

// Record reports what Helm would reject or ignore in the documents of one values file, and keeps their lines.
// It returns those that are values, and does not merge them.
func (v *Values) Record(documents []*manifests.Document) []*manifests.Document {
	var recorded []*manifests.Document
	for i, document := range documents {
		start, _ := document.Locate(nil)
		if _, isTree := document.Value.(Tree); !isTree {
			v.ReportUnreadable(start, "values must be a mapping", "write key: value pairs")
			continue
		}
		recorded = append(recorded, document)

		if i > 0 {
			v.Problems.Add(finding.New(codes.NoEffect, finding.Subject{Position: start},
				"Helm 3 ignores all but the first document of a file; Helm 4 merges them, as this check does").
				WithFix("merge it into the first, or move it to its own file"))
		}
		v.ReportShadowed(document.ShadowedKeys())
	}
	v.Documents = append(v.Documents, recorded...)
	return recorded
}

// ReportShadowed gives an error for a lost part of auth, because callers may then get in whom the file keeps out.
func (v *Values) ReportShadowed(keys []manifests.Shadowed) {
	for _, key := range keys {
		severity := finding.Warning
		if slices.Contains(key.Path, "defaults") && (slices.Contains(key.Path, "auth") || key.Loses("auth")) {
			severity = finding.Error
		}
		v.Problems.Add(finding.New(codes.NoEffect, finding.Subject{Object: strings.Join(key.Path, "."), Position: key.At},
			"the same key appears again below, and replaces all of this one").
			WithSeverity(severity).
			WithFix("merge the two"))
	}
}

// ReportUnreadable adds a problem that stops the command.
func (v *Values) ReportUnreadable(position finding.Position, cause, fix string) {
	v.Problems.Add(finding.New(codes.UnreadableInput, finding.Subject{Position: position}, cause).WithFix(fix))
}

// Merge lays a tree over the values so far.
func (v *Values) Merge(tree Tree) {
	v.Tree, _ = merge(helmvalues.Options{}, v.Tree, tree) // Only a flag can be malformed.
}

// Set applies flags such as --set, whose files ReadSetFiles has read.
func (v *Values) Set(flags helmvalues.Options) error {
	merged, err := merge(flags, v.Tree)
	if err == nil {
		v.Tree = merged
	}
	return err
}

// Helm takes only paths and URLs, so it is given each text inside a URL of this scheme.
const textScheme = "text"

func textURL(text []byte) string {
	return textScheme + ":" + base64.RawURLEncoding.EncodeToString(text)
}

type textGetter struct{}

func (textGetter) Get(url string, _ ...getter.Option) (*bytes.Buffer, error) {
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(url, textScheme+":"))
	return bytes.NewBuffer(text), err
}

// merge has Helm merge the layers, in place of the files that flags names, and then the --set flags.
func merge(flags helmvalues.Options, layers ...Tree) (Tree, error) {
	flags.ValueFiles = nil
	for _, layer := range layers {
		encoded, err := json.Marshal(layer)
		if err != nil {
			return nil, err
		}
		flags.ValueFiles = append(flags.ValueFiles, textURL(encoded))
	}
	return flags.MergeValues(getter.Providers{{
		Schemes: []string{textScheme},
		New:     func(...getter.Option) (getter.Getter, error) { return textGetter{}, nil },
	}})
}

// ReadSetFiles reads the files of --set-file, and puts their text in the flags as URLs.
// The flags are merged twice, and a pipe can be read only once.
func ReadSetFiles(flags helmvalues.Options, stdin io.Reader) (helmvalues.Options, error) {
	assignments := flags.FileValues
	flags.FileValues = nil
	for _, flag := range assignments {
		for assignment := range strings.SplitSeq(flag, ",") {
			key, file, found := strings.Cut(assignment, "=")
			if !found {
				return flags, fmt.Errorf("--set-file %s names no file; write KEY=FILE", assignment)
			}
			// Helm decodes nothing here, so a file in UTF-16 must fail for us too.
			text, err := manifests.ReadBytes(file, stdin)
			if err != nil {
				return flags, fmt.Errorf("--set-file %s: %w", assignment, err)
			}
			flags.FileValues = append(flags.FileValues, key+"="+textURL(text))
		}
	}
	return flags, nil
}
