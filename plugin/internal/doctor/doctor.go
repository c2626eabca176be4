// Package doctor has the commands that run a list of checks: doctor, audit and certs.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	agentchecks "github.com/kagenti/kagenti-webhook/plugin/internal/checks/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/certs"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/dryruns"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/install"
	webhookchecks "github.com/kagenti/kagenti-webhook/plugin/internal/checks/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Options are the user's choices.
type Options struct {
	// Version is the plugin's.
	Version string
	// WarnWithin is how close to its expiry a certificate draws a warning.
	WarnWithin time.Duration
	Ignore     []codes.Code

	// The others are for Examine. Release is empty when any release will do, and AgentNamespace for the whole cluster.
	Release          string
	ReleaseNamespace string
	AgentNamespace   string
	SkipDryRuns      bool
	SkipProbes       bool
}

// These keep the doctor quick in a large cluster, and in one whose API server cannot reach the Pods.
const (
	maxProbedPods = 200
	probeWindow   = 10 * time.Second
)

// Examine checks the install, every webhook and every agent, or the agents of one namespace.
func Examine(ctx context.Context, client *cluster.Client, o Options) (*Report, error) {
	isWhole := o.AgentNamespace == ""
	s, err := client.Read(ctx, cluster.Want{
		Namespace:          o.AgentNamespace,
		Agents:             true,
		SidecarNeeds:       true,
		Release:            o.Release,
		PreferredNamespace: o.ReleaseNamespace,
		AllowUnknownConfig: !isWhole,
		Platform:           isWhole,
		Servers:            isWhole,
		NetworkPolicies:    isWhole,
		Certificates:       isWhole,
		RunningPods:        isWhole,
	})
	if err != nil {
		return nil, err
	}
	tryPods := func() {
		if !o.SkipDryRuns {
			s.DryRuns = agents.TryPods(s, func(dryRuns ...*cluster.DryRun) { client.SendDryRuns(ctx, dryRuns, agents.DryRunWindow) })
		}
	}
	checklist := clusterChecks
	if isWhole {
		client.CountCalls(ctx, s, tryPods)
	} else {
		checklist = namespaceChecks
		tryPods()
	}
	fleet := agents.New(s, o.Version)
	client.ReadSecretKeys(ctx, s, agentchecks.NeededSecrets(fleet))
	var prober *agents.Prober
	if !o.SkipProbes {
		send := func(probes []*cluster.Probe) error { return client.SendProbes(ctx, probes, probeWindow) }
		prober = &agents.Prober{MaxPods: maxProbedPods, Send: send}
	}
	if err := fleet.Verify(fleet.All(), prober); err != nil {
		return nil, err
	}

	target := client.String()
	if s.Install != nil {
		target += fmt.Sprintf(": release %s in %s", s.Install.Name, s.Install.Namespace)
	}
	if !isWhole {
		target += ", only the agents of " + o.AgentNamespace
	}
	r := o.newReport("doctor", target, fleet, checks.Run(fleet, o.WarnWithin, checklist))
	r.Checklist = true
	return r, nil
}

// Certs checks the caBundle and the certificates of every webhook.
func Certs(ctx context.Context, client *cluster.Client, o Options) (*Report, error) {
	s, err := client.Read(ctx, cluster.Want{Servers: true, Certificates: true})
	if err != nil {
		return nil, err
	}
	fleet := agents.New(s, o.Version)
	r := o.newReport("certs", withWebhookCount(client.String(), s), fleet, checks.Run(fleet, o.WarnWithin, certsChecks))
	r.addCertificates(s)
	return r, nil
}

// Audit lists and checks the webhooks of a cluster.
func Audit(ctx context.Context, client *cluster.Client, o Options) (*Report, error) {
	s, err := client.Read(ctx, cluster.Want{Servers: true, NetworkPolicies: true})
	if err != nil {
		return nil, err
	}
	// Without the policies, the call order that audit prints is incomplete.
	problems := slices.Concat(s.Problems, agents.New(s, o.Version).SkippedAmong(cluster.SourcePolicies))
	r := AuditAll(client.String(), []*cluster.Snapshot{s}, problems, o)
	if slices.ContainsFunc(s.Callees(), func(w *cluster.Webhook) bool { return w.Backend == nil }) {
		r.Notes = append(r.Notes, "audit does not try a server that is named by a URL; helm kagenti doctor does")
	}
	return r, nil
}

// AuditAll checks each snapshot on its own, since the webhooks of two sets of overlays never meet.
func AuditAll(target string, snapshots []*cluster.Snapshot, problems finding.List, o Options) *Report {
	var sections []finding.Section
	all := *snapshots[0]
	all.Problems = problems
	for i, s := range snapshots {
		sections = finding.MergeSections(sections, checks.Run(agents.New(s, o.Version), o.WarnWithin, auditChecks))
		if i > 0 {
			all.AddCalleesOf(s)
		}
	}
	r := o.newReport("audit", withWebhookCount(target, &all), agents.New(&all, o.Version), sections)
	r.addWebhooks(&all)
	return r
}

// The checks of each command.
var (
	certsChecks     = []checks.Group{certs.All}
	auditChecks     = []checks.Group{webhookchecks.All, certs.Bundles}
	clusterChecks   = []checks.Group{install.All, certs.All, webhookchecks.All, dryruns.Calls, agentchecks.Namespaces, agentchecks.Workloads}
	namespaceChecks = []checks.Group{install.Injection, agentchecks.Namespaces, agentchecks.Workloads}
)
