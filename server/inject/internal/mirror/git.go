package mirror

import (
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/kagenti/kagenti-webhook/server/inject/internal/keys"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/podpatch"
)

// gitRepository is part of Flux's GitRepository.
type gitRepository struct {
	Metadata podpatch.Metadata `json:"metadata"`
	Spec     struct {
		URL       string              `json:"url"`
		SecretRef *podpatch.Reference `json:"secretRef"`
	} `json:"spec"`
}

// RewriteGitRepository returns the edits that point a GitRepository, given as JSON, at the internal Git server.
func (m *Mirror) RewriteGitRepository(encoded []byte) (*podpatch.Builder, error) {
	var repository gitRepository
	if err := json.Unmarshal(encoded, &repository); err != nil {
		return nil, err
	}
	edits := podpatch.NewBuilder(&podpatch.Pod{Metadata: repository.Metadata}, nil)

	if isUnderATarget(repository.Spec.URL, m.Git.Rules) {
		if repository.Spec.SecretRef == nil {
			m.setGitSecret(edits)
		}
		return edits, nil
	}

	source, err := url.Parse(repository.Spec.URL)
	if err != nil {
		return edits, nil //nolint:nilerr // No rule can match it, and Flux reports a malformed URL itself.
	}
	target, matched := applyRules(m.Git.Rules, strings.ToLower(source.Host)+source.EscapedPath())
	if matched {
		edits.SetField("/spec/url", target)
		edits.SetAnnotation(keys.OriginalURLAnnotation, source.Redacted())
		// Any Secret that it names was for the other server.
		m.setGitSecret(edits)
	}
	return edits, nil
}

func (m *Mirror) setGitSecret(edits *podpatch.Builder) {
	if m.Git.SecretName != "" {
		edits.SetField("/spec/secretRef", podpatch.Reference{Name: m.Git.SecretName})
	}
}
