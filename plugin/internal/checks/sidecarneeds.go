package checks

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var sidecarNeedsCheck = Check{
	Title: "the sidecars' ConfigMaps and Secrets exist",
	needs: agentSources,
	run:   checkSidecarNeeds,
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
	key          string
	isPullSecret bool
}

// checkSidecarNeeds finds the ConfigMaps, Secrets and keys that the injected Pods refer to and that do not exist.
func checkSidecarNeeds(in *input) finding.List {
	missing := map[need]affectedAgents{}
	for _, a := range in.agentsWithSidecars() {
		for _, n := range needsOf(a) {
			exists, hasKey := n.lookUp(in)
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

	var found finding.List
	for _, source := range []snapshot.Source{snapshot.SourceConfigMaps, snapshot.SourceSecrets} {
		if in.isUnread(source) {
			found.Add(in.Skipped(source))
		}
	}
	for n, affected := range missing {
		if !in.isUnread(n.source()) {
			found.Add(missingNeedFinding(n, affected))
		}
	}
	return found
}

func missingNeedFinding(n need, affected affectedAgents) finding.Finding {
	f := finding.Finding{
		Severity: affected.severity(),
		Subject:  finding.About(n.kind, n.Namespace, n.Name),
	}
	switch {
	case n.key != "":
		f.Code = finding.KeyMissing
		f.Message = fmt.Sprintf("it has no key %s, which %s cannot start without", n.key, affected)
		f.Fix = "add that key"
	case n.isPullSecret:
		f.Code = finding.SecretMissing
		f.Severity = finding.Warning // The kubelet tries the pull without it.
		f.Message = fmt.Sprintf("it does not exist, so %s may fail to pull images", affected)
		f.Fix = "create it"
	case n.kind == kindSecret:
		f.Code = finding.SecretMissing
		f.Message = fmt.Sprintf("it does not exist, so %s cannot start", affected)
		f.Fix = "create it, or check the chart or operator that should"
	default:
		f.Code = finding.ConfigMapMissing
		f.Message = fmt.Sprintf("it does not exist, so %s cannot start", affected)
		f.Fix = "add the namespace to the Kagenti platform chart, or copy the ConfigMap from one that works"
	}
	return f
}

func (n need) source() snapshot.Source {
	if n.kind == kindSecret {
		return snapshot.SourceSecrets
	}
	return snapshot.SourceConfigMaps
}

func (n need) lookUp(in *input) (exists, hasKey bool) {
	if n.kind == kindSecret {
		keys, exists := in.SecretKeys[n.NamespacedName]
		return exists, n.key == "" || keys.Has(n.key)
	}
	data, exists := in.ConfigMaps[n.NamespacedName]
	_, hasKey = data[n.key]
	return exists, hasKey
}

// mountedKeys names the file that a sidecar opens in each ConfigMap that it mounts.
var mountedKeys = map[string]string{"envoy-config": "envoy.yaml", "spiffe-helper-config": "helper.conf"}

// reference is a container's use of a ConfigMap or Secret in its own namespace.
type reference struct {
	kind     string
	name     string
	key      string
	optional *bool
}

// needsOf reads the agent's injected Pod, so that the result follows every feature gate and override.
func needsOf(a *agent) []need {
	namespace := a.Request.Namespace
	var needs []need
	for _, secret := range a.admitted.Spec.ImagePullSecrets {
		name := types.NamespacedName{Namespace: namespace, Name: secret.Name}
		needs = append(needs, need{kind: kindSecret, NamespacedName: name, isPullSecret: true})
	}
	for _, sidecar := range a.sidecars() {
		references := slices.Concat(envReferences(sidecar), volumeReferences(sidecar, a.admitted.Spec.Volumes))
		for _, ref := range references {
			optional := ptr.Deref(ref.optional, false)
			inSnapshot := ref.kind == kindSecret || slices.Contains(snapshot.SidecarConfigMaps, ref.name)
			if optional || !inSnapshot {
				continue
			}
			name := types.NamespacedName{Namespace: namespace, Name: ref.name}
			needs = append(needs, need{kind: ref.kind, NamespacedName: name, key: ref.key})
		}
	}
	return needs
}

func envReferences(container corev1.Container) []reference {
	var refs []reference
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			continue
		}
		if from := variable.ValueFrom.ConfigMapKeyRef; from != nil {
			refs = append(refs, reference{kind: kindConfigMap, name: from.Name, key: from.Key, optional: from.Optional})
		} else if from := variable.ValueFrom.SecretKeyRef; from != nil {
			refs = append(refs, reference{kind: kindSecret, name: from.Name, key: from.Key, optional: from.Optional})
		}
	}
	return refs
}

func volumeReferences(container corev1.Container, volumes []corev1.Volume) []reference {
	var refs []reference
	for _, mount := range container.VolumeMounts {
		for _, volume := range volumes {
			if volume.Name != mount.Name {
				continue
			}
			switch {
			case volume.ConfigMap != nil:
				refs = append(refs, reference{
					kind:     kindConfigMap,
					name:     volume.ConfigMap.Name,
					key:      mountedKeys[volume.ConfigMap.Name],
					optional: volume.ConfigMap.Optional,
				})
			case volume.Secret != nil:
				refs = append(refs, reference{
					kind:     kindSecret,
					name:     volume.Secret.SecretName,
					key:      mount.SubPath,
					optional: volume.Secret.Optional,
				})
			}
		}
	}
	return refs
}

// agentsReading returns, for each existing ConfigMap with that name, the agents whose sidecars require the key.
func (in *input) agentsReading(configMap, key string) map[types.NamespacedName]affectedAgents {
	readers := map[types.NamespacedName]affectedAgents{}
	for _, a := range in.agentsWithSidecars() {
		name := types.NamespacedName{Namespace: a.Request.Namespace, Name: configMap}
		wanted := need{kind: kindConfigMap, NamespacedName: name, key: key}
		exists, _ := wanted.lookUp(in)
		if exists && slices.Contains(needsOf(a), wanted) {
			readers[name] = append(readers[name], a)
		}
	}
	return readers
}
