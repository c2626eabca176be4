package values

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	helmvalues "helm.sh/helm/v3/pkg/cli/values"
	"helm.sh/helm/v3/pkg/getter"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

const documentScheme = "document"

// merge has Helm merge the documents, in place of the files that flags names, and then the --set flags.
// Helm takes only paths and URLs, so it is given each parsed document as the URL document:INDEX.
func merge(documents []*manifests.Document, flags helmvalues.Options) (Tree, error) {
	flags.ValueFiles = nil
	for i := range documents {
		flags.ValueFiles = append(flags.ValueFiles, documentScheme+":"+strconv.Itoa(i))
	}

	var providers getter.Providers
	if len(documents) > 0 {
		providers = append(providers, getter.Provider{
			Schemes: []string{documentScheme},
			New: func(...getter.Option) (getter.Getter, error) {
				return documentGetter(documents), nil
			},
		})
	}
	return flags.MergeValues(providers)
}

// documentGetter serves parsed documents to Helm as JSON.
type documentGetter []*manifests.Document

func (g documentGetter) Get(url string, _ ...getter.Option) (*bytes.Buffer, error) {
	index, err := strconv.Atoi(strings.TrimPrefix(url, documentScheme+":"))
	if err != nil || index < 0 || index >= len(g) {
		return nil, fmt.Errorf("no such file: %s", url)
	}
	encoded, err := json.Marshal(g[index].Value)
	if err != nil {
		return nil, err
	}
	return bytes.NewBuffer(encoded), nil
}
