package mirror

import (
	"net/url"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// The values of a GitRepository's provider that matter here.
const (
	genericProvider = "generic"
	gitHubProvider  = "github"
)

// gitRepository is part of Flux's GitRepository.
type gitRepository struct {
	Metadata patch.Metadata    `json:"metadata"`
	Spec     gitRepositorySpec `json:"spec"`
}

type gitRepositorySpec struct {
	URL                string                       `json:"url"`
	Provider           string                       `json:"provider"`
	ServiceAccountName *string                      `json:"serviceAccountName"`
	SecretRef          *corev1.LocalObjectReference `json:"secretRef"`
	ProxySecretRef     *corev1.LocalObjectReference `json:"proxySecretRef"`
}

// RewriteGitRepository returns the edits that point a GitRepository, given as JSON, at the internal Git server.
func (m *Mirror) RewriteGitRepository(encoded []byte) (*patch.Builder, error) {
	var repository gitRepository
	if err := json.Unmarshal(encoded, &repository); err != nil {
		return nil, err
	}
	edits := patch.NewBuilder(&patch.Pod{Metadata: repository.Metadata})

	if m.Git.holds(repository.Spec.URL) {
		if repository.Spec.SecretRef == nil {
			m.setGitSecret(edits)
		}
		return edits, nil
	}

	source, err := url.Parse(repository.Spec.URL)
	if err != nil {
		return edits, nil //nolint:nilerr // No rule can match it, and Flux reports a malformed URL itself.
	}
	target, matched := m.Git.targetOf(source)
	if matched {
		edits.SetField("/spec/url", target)
		edits.SetAnnotation(names.OriginalURLAnnotation, source.Redacted())
		m.replaceGitAccess(edits, repository.Spec)
	}
	return edits, nil
}

// replaceGitAccess replaces or removes the fields that say how to reach the original server and log in to it.
func (m *Mirror) replaceGitAccess(edits *patch.Builder, spec gitRepositorySpec) {
	if spec.Provider != "" && spec.Provider != genericProvider {
		edits.RemoveField("/spec/provider")
	}
	// Flux's CRD allows a ServiceAccount only beside a cloud provider.
	if spec.ServiceAccountName != nil {
		edits.RemoveField("/spec/serviceAccountName")
	}
	if spec.ProxySecretRef != nil {
		edits.RemoveField("/spec/proxySecretRef")
	}

	// Flux rejects the Secret of a GitHub App under any other provider.
	hasAppSecret := spec.Provider == gitHubProvider && spec.SecretRef != nil
	if hasAppSecret && m.Git.SecretName == "" {
		edits.RemoveField("/spec/secretRef")
	}
	m.setGitSecret(edits)
}

func (m *Mirror) setGitSecret(edits *patch.Builder) {
	if m.Git.SecretName != "" {
		edits.SetField("/spec/secretRef", corev1.LocalObjectReference{Name: m.Git.SecretName})
	}
}
