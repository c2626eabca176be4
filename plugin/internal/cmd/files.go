package cmd

import (
	"errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/preview"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/validate"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

// readManifests returns a snapshot of files, folders and standard input. What cannot be read is in its Problems.
func (a *app) readManifests(paths []string) *snapshot.Snapshot {
	input := manifests.Read(paths, a.stdin)
	s := snapshot.FromManifests(input.Objects, a.helm.Namespace())
	s.Problems.Add(input.Problems...)
	return s
}

// renderChart returns what the values would install in a namespace.
// If they would not install, it prints why and returns an error.
func (a *app) renderChart(options values.Options, namespace string) (*preview.Chart, error) {
	loaded, err := values.Load(options, a.stdin)
	if err != nil {
		return nil, err
	}
	result, err := validate.Values(loaded, namespace)
	if err != nil {
		return nil, err
	}
	if result.Findings.Has(finding.Error) {
		printErr := a.printToStderr(result.Findings, finding.Error)
		return nil, errors.Join(printErr, errors.New("those values would not install"))
	}
	return &preview.Chart{Injector: result.Injector, Webhooks: result.Webhooks, GuardSeverity: result.GuardSeverity}, nil
}
