package inject

import (
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

const originalURLAnnotation = keyPrefix + "original-url"

// MirrorGit points a Flux GitRepository, given as JSON, at the internal Git server.
func (in *Injector) MirrorGit(object []byte, namespace string) (Result, error) {
	if reason, skip := in.skipsMirror(namespace); skip {
		return Result{Outcome: Skipped, Reasons: []Notice{reason}}, nil
	}
	var repository struct {
		Metadata podMeta `json:"metadata"`
		Spec     struct {
			URL       string `json:"url"`
			SecretRef *named `json:"secretRef"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(object, &repository); err != nil {
		return Result{}, err
	}
	git, spec, d := &in.config.Mirror.Git, &repository.Spec, &draft{meta: repository.Metadata}
	needsSecret := spec.SecretRef == nil
	if !slices.ContainsFunc(git.Rules, func(rule mirrorRule) bool { return under(spec.URL, rule.To) }) {
		source, err := url.Parse(spec.URL)
		if err != nil {
			source = new(url.URL) // Flux reports it
		}
		target, matched := apply(git.Rules, strings.ToLower(source.Host)+source.EscapedPath())
		if !matched {
			return Result{Outcome: Unchanged}, nil
		}
		d.set("/spec/url", encode(target))
		d.annotate(originalURLAnnotation, source.Redacted())
		// Its own Secret was for the other server.
		needsSecret = true
	}
	if needsSecret && git.SecretName != "" {
		d.set("/spec/secretRef", encode(named{git.SecretName}))
	}
	return d.result(Mirrored, new(notices)), nil
}
