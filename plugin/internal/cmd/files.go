package cmd

import (
	"cmp"
	"errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/gitops"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/preview"
	"github.com/kagenti/kagenti-webhook/plugin/internal/validate"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// fileInput is what files, folders and standard input hold, as Flux and Argo CD would apply it.
type fileInput struct {
	*gitops.Result
	// clusters has one snapshot, or one for each set of overlays that cannot be applied together.
	clusters []*cluster.Snapshot
}

func (a *app) readManifests(paths []string) *fileInput {
	input := &fileInput{Result: gitops.Expand(paths, manifests.Read(paths, a.stdin), nil)}
	for _, objects := range manifests.ByCluster(input.Objects) {
		s := cluster.FromManifests(objects, a.helm.Namespace())
		input.clusters = append(input.clusters, s)
		input.Problems.Add(s.Problems...)
	}
	input.Problems = input.Problems.Sorted()
	return input
}

// badValues is the error for values that have errors.
type badValues struct {
	findings finding.List
}

func (badValues) Error() string {
	return "those values have errors"
}

// explainBadValues prints the findings of a badValues to standard error, and returns the error.
func (a *app) explainBadValues(err error) error {
	if bad, isBad := errors.AsType[badValues](err); isBad {
		return errors.Join(a.printToStderr(bad.findings, finding.Error), err)
	}
	return err
}

// renderChart returns what the values would install. The namespace is empty unless the user has named one.
// If they have errors, it returns a badValues.
func (a *app) renderChart(options values.Options, namespace string) (*preview.Chart, error) {
	loaded, err := values.Load(options, a.stdin)
	if err != nil {
		return nil, err
	}
	loaded.HideSecrets()
	result, err := validate.Values(loaded, cmp.Or(namespace, loaded.Install.Namespace, values.DefaultNamespace))
	if err != nil {
		return nil, err
	}
	if result.Findings.Has(finding.Error) {
		isError := func(f finding.Finding) bool { return f.Severity == finding.Error }
		return nil, badValues{findings: lists.Filter(result.Findings, isError)}
	}
	return &preview.Chart{
		Config:          result.Config,
		Gates:           result.Gates,
		Webhooks:        result.Webhooks,
		GuardSeverity:   result.GuardSeverity,
		Unread:          result.Findings.Only(codes.NotChecked),
		Choice:          loaded.Choice,
		ReferencedFiles: loaded.ReferencedFiles,
	}, nil
}
