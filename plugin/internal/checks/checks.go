// Package checks judges a snapshot. Each check is a pure function, in a file of its own.
package checks

import (
	"slices"
	"sync"
	"time"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

// Check is one line of the checklist.
type Check struct {
	// Title states what is true when it finds nothing.
	Title string
	// needs are the sources without which it is skipped.
	needs []snapshot.Source
	// applies is nil for a check that always does.
	applies func(*snapshot.Snapshot) bool
	run     func(*input, *finding.List)
}

// Group is checks under a heading.
type Group struct {
	Name   string
	Checks []Check
}

// The groups, and the checks of each command.
var (
	install      = Group{"Install", []Check{kubernetesVersion, releaseState, releaseValues, registration, otherInjectors, crd, replicas, access, canary}}
	certificates = Group{"Certificates", []Check{caBundle, servingCertificate}}
	bundles      = Group{"Certificates", []Check{caBundle}}
	audit        = Group{"Webhooks", []Check{
		deadlock, controlPlane, wildcards, service, endpoints, workloadDrift, reinvocation, injectorOverlap, neverMatches, timeout, apiConformance,
	}}
	namespaces = Group{"Agent namespaces", []Check{sidecarNeeds, tokenChecks, svidMode, csiDriver, podSecurity}}
	agents     = Group{"Agents", []Check{admission, runningPods, runtimeTargets, mistakes}}

	Certs  = []Group{certificates}
	Audit  = []Group{audit, bundles}
	Doctor = []Group{install, certificates, audit, namespaces, agents}
)

// Options are the user's thresholds.
type Options struct {
	// WarnWithin is how close to its expiry a certificate draws a warning.
	WarnWithin time.Duration
	// Version is the plugin's, whose engine can speak only for a server of the same one.
	Version string
}

// input is the snapshot, with what several checks derive from it.
type input struct {
	*snapshot.Snapshot
	Options
	agents      func() []*agent
	podMutators func() []*snapshot.Webhook
}

// Run returns one section per check that applies.
func Run(s *snapshot.Snapshot, options Options, groups []Group) (sections []finding.Section) {
	in := &input{Snapshot: s, Options: options}
	in.agents, in.podMutators = sync.OnceValue(in.findAgents), sync.OnceValue(in.findPodMutators)
	for _, group := range groups {
		for _, check := range group.Checks {
			if check.applies != nil && !check.applies(s) {
				continue
			}
			var found finding.List
			if at := slices.IndexFunc(check.needs, func(source snapshot.Source) bool { return s.Unread[source] != nil }); at >= 0 {
				in.skip(&found, check.needs[at])
			} else {
				check.run(in, &found)
			}
			sections = append(sections, finding.Section{Group: group.Name, Title: check.Title, Findings: found})
		}
	}
	return sections
}

// skip reports a source that could not be read, and is false when it could.
func (in *input) skip(found *finding.List, source snapshot.Source) bool {
	err := in.Unread[source]
	if err != nil {
		*found = append(*found, in.Skipped(source))
	}
	return err != nil
}

func needs(sources ...snapshot.Source) []snapshot.Source { return sources }

// installed is also true when we cannot tell, so that the check shows as skipped.
func installed(s *snapshot.Snapshot) bool {
	return s.Install != nil || s.Unread[snapshot.SourceInstalls] != nil
}
