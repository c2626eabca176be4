package cmd

import (
	"cmp"
	"errors"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/preview"
	"github.com/kagenti/kagenti-webhook/plugin/internal/validate"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// fileInput is what files, folders and standard input hold.
type fileInput struct {
	objects []manifests.Object
	// clusters has one snapshot, or one for each set of overlays that cannot be applied together.
	clusters []*cluster.Snapshot
	// problems report what could not be read.
	problems finding.List
}

func (a *app) readManifests(paths []string) *fileInput {
	read := manifests.Read(paths, a.stdin)
	input := &fileInput{objects: read.Objects, problems: read.Problems}
	for _, objects := range manifests.ByCluster(read.Objects) {
		s := cluster.FromManifests(objects, a.helm.Namespace())
		input.clusters = append(input.clusters, s)
		input.problems.Add(s.Problems...)
	}
	input.problems = input.problems.Sorted()
	return input
}

// renderChart returns what the values would install. The namespace is empty unless the user has named one.
// If they have errors, it prints why and returns an error.
func (a *app) renderChart(options values.Options, namespace string) (*preview.Chart, error) {
	loaded, err := values.Load(options, a.stdin)
	if err != nil {
		return nil, err
	}
	result, err := validate.Values(loaded, cmp.Or(namespace, loaded.ReleaseNamespace, values.DefaultNamespace))
	if err != nil {
		return nil, err
	}
	if result.Findings.Has(finding.Error) {
		printErr := a.printToStderr(result.Findings, finding.Error)
		return nil, errors.Join(printErr, errors.New("those values have errors"))
	}
	isRead := func(f finding.Finding) bool { return f.Code != codes.NotChecked }
	return &preview.Chart{
		Config:          result.Config,
		Gates:           result.Gates,
		Webhooks:        result.Webhooks,
		GuardSeverity:   result.GuardSeverity,
		Unread:          slices.DeleteFunc(result.Findings, isRead),
		Revision:        loaded.ChartRevision,
		ReferencedFiles: loaded.ReferencedFiles,
	}, nil
}
