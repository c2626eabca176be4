package values

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	helmvalues "helm.sh/helm/v3/pkg/cli/values"
	"helm.sh/helm/v3/pkg/getter"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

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
func merge(layers []any, flags helmvalues.Options) (Tree, error) {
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

// readSetFiles reads the files of --set-file, and puts their text in the flags as URLs.
// The flags are merged twice, and a pipe can be read only once.
func readSetFiles(flags helmvalues.Options, stdin io.Reader) (helmvalues.Options, error) {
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
