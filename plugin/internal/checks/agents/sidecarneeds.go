package agents

import (
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

var sidecarNeedsCheck = checks.Check{
	Name:          "sidecar-needs",
	Title:         "ConfigMaps and Secrets of the sidecars",
	Needs:         checks.AgentSources,
	WhyNoEvidence: noNamespacedNeeds,
	Run:           checkSidecarNeeds,
}

const (
	kindConfigMap = "ConfigMap"
	kindSecret    = "Secret"
)

// need is a ConfigMap or Secret that an injected Pod requires, or one key of it.
type need struct {
	kind string
	types.NamespacedName
	// key is empty if no particular key is required.
	key string
	// fix says what to do when the object does not exist.
	fix          string
	isPullSecret bool
}

// checkSidecarNeeds finds the ConfigMaps, Secrets and keys that the injected Pods refer to and that do not exist.
func checkSidecarNeeds(in *checks.Input) finding.List {
	missing := map[need]checks.Affected{}
	unopened := false
	for _, a := range in.AgentsWithSidecars() {
		for _, n := range namespacedNeeds(a) {
			exists, hasKey := n.lookUp(in)
			if in.UnopenedSecrets.Has(n.NamespacedName) && n.kind == kindSecret {
				unopened = unopened || n.key != ""
				continue
			}
			if exists && hasKey {
				continue
			}
			if !exists {
				// A missing object is reported once, and not for each of its keys.
				n.key = ""
			}
			missing[n] = append(missing[n], a)
		}
	}

	found := slices.Concat(in.SkippedAmong(cluster.SourceConfigMaps, cluster.SourceSecrets), in.UnobservedAgents())
	if unopened {
		found.Add(checks.NotChecked(finding.Subject{Object: string(cluster.SourceSecrets)},
			fmt.Sprintf("the sidecars need many Secrets, and only the first %d were checked for their keys",
				cluster.MaxSecretsRead),
			"check one namespace at a time, with --agent-namespace"))
	}
	for n, affected := range missing {
		if !in.IsUnread(n.source()) {
			found.Add(missingNeedFinding(n, affected).WithAffected(affected.Subjects()))
		}
	}
	return found
}

// NeededSecrets names the Secrets that the checks of the agents look at, so that no others need be read.
func NeededSecrets(fleet *agents.Fleet) []types.NamespacedName {
	var names []types.NamespacedName
	for _, a := range checks.NewInput(fleet, 0).AgentsWithSidecars() {
		for _, n := range namespacedNeeds(a) {
			if n.kind == kindSecret {
				names = append(names, n.NamespacedName)
			}
		}
	}
	return names
}

func noNamespacedNeeds(in *checks.Input) string {
	hasNeeds := func(a *agents.Agent) bool { return len(namespacedNeeds(a)) > 0 }
	return checks.UnlessFound(slices.ContainsFunc(in.AgentsWithSidecars(), hasNeeds), "no agent's sidecars need one")
}

// operatorSecretName matches the name that the platform's operator computes for a workload's credentials.
var operatorSecretName = regexp.MustCompile(`^(kagenti|rossoctl)-keycloak-client-credentials-[0-9a-f]{16}$`)

const operatorSecretFix = "read the operator's log. It makes none while its featureGates.globalEnabled or " +
	"clientRegistration is false, for a tool without its injectTools, without KEYCLOAK_URL and KEYCLOAK_REALM in " +
	"the namespace's " + names.PlatformConfigMap + " or, with SPIRE, for a template on the default ServiceAccount. " +
	"If no operator runs, set defaults.auth.operatorCredentials to false"

func missingNeedFinding(n need, affected checks.Affected) finding.Finding {
	f := finding.Finding{
		Severity: affected.Severity(),
		Subject:  finding.About(n.kind, n.Namespace, n.Name),
		Fix:      n.fix,
	}
	switch {
	case n.key != "":
		f.Code = codes.KeyMissing
		f.Message = fmt.Sprintf("it has no key %s, which %s cannot start without", n.key, affected)
		f.Fix = "add that key"
	case n.isPullSecret:
		f.Code = codes.SecretMissing
		f.Severity = finding.Warning // The kubelet tries the pull without it.
		f.Message = fmt.Sprintf("it does not exist, so %s may fail to pull images", affected)
	case n.kind == kindSecret && operatorSecretName.MatchString(n.Name):
		f.Code = codes.SecretMissing
		f.Message = fmt.Sprintf("the platform's operator should make it and has not, so %s cannot start", affected)
		f.Fix = operatorSecretFix
	case n.kind == kindSecret:
		f.Code = codes.SecretMissing
		f.Message = fmt.Sprintf("it does not exist, so %s cannot start", affected)
	default:
		f.Code = codes.ConfigMapMissing
		f.Message = fmt.Sprintf("it does not exist, so %s cannot start", affected)
	}
	return f
}

func (n need) source() cluster.Source {
	if n.kind == kindSecret {
		return cluster.SourceSecrets
	}
	return cluster.SourceConfigMaps
}

func (n need) lookUp(in *checks.Input) (exists, hasKey bool) {
	if n.kind == kindSecret {
		keys, exists := in.SecretKeys[n.NamespacedName]
		return exists, n.key == "" || keys.Has(n.key)
	}
	data, exists := in.ConfigMaps[n.NamespacedName]
	_, hasKey = data[n.key]
	return exists, hasKey
}

// namespacedNeeds returns the agent's pull secrets, and the ConfigMaps and Secrets that the engine says it needs.
func namespacedNeeds(a *agents.Agent) []need {
	var needs []need
	for _, secret := range a.Next.Spec.ImagePullSecrets {
		needs = append(needs, need{
			kind:           kindSecret,
			NamespacedName: a.InNamespace(secret.Name),
			fix:            "create it",
			isPullSecret:   true,
		})
	}
	for _, needed := range sidecar.Needs(a.Next.Pod) {
		if needed.Kind == kindConfigMap || needed.Kind == kindSecret {
			needs = append(needs, need{
				kind:           needed.Kind,
				NamespacedName: a.InNamespace(needed.Name),
				key:            needed.Key,
				fix:            needed.Fix,
			})
		}
	}
	return needs
}

var csiDriverCheck = checks.Check{
	Name:          "csi-driver",
	Title:         "SPIFFE CSI driver",
	Needs:         checks.AgentSources,
	WhyNoEvidence: noAgentUsesADriver,
	Run:           checkCSIDriver,
}

// checkCSIDriver finds the agents whose sidecars need a CSI driver that the cluster lacks.
func checkCSIDriver(in *checks.Input) finding.List {
	if noAgentUsesADriver(in) == "" && in.IsUnread(cluster.SourceDrivers) {
		return finding.List{in.Skipped(cluster.SourceDrivers)}
	}

	missing := map[string]checks.Affected{}
	fixes := map[string]string{}
	for _, a := range in.AgentsWithSidecars() {
		for _, needed := range sidecar.Needs(a.Next.Pod) {
			if needed.Kind == "CSIDriver" && !in.Drivers.Has(needed.Name) {
				missing[needed.Name] = append(missing[needed.Name], a)
				fixes[needed.Name] = needed.Fix
			}
		}
	}

	found := in.UnobservedAgents()
	for driver, affected := range missing {
		found.Add(finding.New(codes.CSIDriverMissing, finding.About("CSIDriver", "", driver),
			fmt.Sprintf("it does not exist, so %s cannot start", affected)).
			WithSeverity(affected.Severity()).
			WithFix(fixes[driver]).WithAffected(affected.Subjects()))
	}
	return found
}

func noAgentUsesADriver(in *checks.Input) string {
	usesDriver := func(a *agents.Agent) bool {
		return slices.ContainsFunc(sidecar.Needs(a.Next.Pod), func(needed sidecar.Need) bool { return needed.Kind == "CSIDriver" })
	}
	return checks.UnlessFound(slices.ContainsFunc(in.AgentsWithSidecars(), usesDriver), "no agent uses the driver")
}
