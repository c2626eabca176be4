package checks

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var sidecarNeeds = Check{
	Title: "the sidecars' ConfigMaps and Secrets exist",
	needs: agentSources,
	run: func(in *input, found *finding.List) {
		missing := map[need]victims{}
		for _, a := range in.withSidecars() {
			for _, n := range needsOf(a) {
				if exists, hasKey := n.lookUp(in); !exists {
					n.key = ""
				} else if hasKey {
					continue
				}
				missing[n] = append(missing[n], a)
			}
		}
		unread := map[string]bool{"ConfigMap": in.skip(found, snapshot.SourceConfigMaps), "Secret": in.skip(found, snapshot.SourceSecrets)}
		for n, agents := range missing {
			about := finding.About(n.kind, n.Namespace, n.Name)
			switch {
			case unread[n.kind]:
			case n.key != "":
				found.Add(finding.Finding{
					Code:     finding.KeyMissing,
					Severity: agents.severity(),
					Subject:  about,
					Message:  fmt.Sprintf("it has no key %s, which %s cannot start without", n.key, agents),
					Fix:      "add that key",
				})
			case n.forPulling:
				// The kubelet tries the pull without it.
				found.Add(finding.Finding{
					Code:     finding.SecretMissing,
					Severity: finding.Warning,
					Subject:  about,
					Message:  fmt.Sprintf("it does not exist, so %s may fail to pull images", agents),
					Fix:      "create it",
				})
			case n.kind == "Secret":
				found.Add(finding.Finding{
					Code:     finding.SecretMissing,
					Severity: agents.severity(),
					Subject:  about,
					Message:  fmt.Sprintf("it does not exist, so %s cannot start", agents),
					Fix:      "create it, or check the chart or operator that should",
				})
			default:
				found.Add(finding.Finding{
					Code:     finding.ConfigMapMissing,
					Severity: agents.severity(),
					Subject:  about,
					Message:  fmt.Sprintf("it does not exist, so %s cannot start", agents),
					Fix:      "add the namespace to the Kagenti platform chart, or copy the ConfigMap from one that works",
				})
			}
		}
	},
}

// need is one key of a ConfigMap or a Secret.
type need struct {
	kind string
	types.NamespacedName
	key        string
	forPulling bool
}

func (n need) lookUp(in *input) (exists, hasKey bool) {
	if n.kind == "Secret" {
		keys, exists := in.SecretKeys[n.NamespacedName]
		return exists, n.key == "" || keys.Has(n.key)
	}
	data, exists := in.ConfigMaps[n.NamespacedName]
	_, hasKey = data[n.key]
	return exists, hasKey
}

// fileIn is the file that a sidecar opens in each ConfigMap that it mounts.
var fileIn = map[string]string{"envoy-config": "envoy.yaml", "spiffe-helper-config": "helper.conf"}

// needsOf reads the injected Pod, so that it follows every switch and override.
func needsOf(a *agent) (all []need) {
	add := func(kind, name, key string, optional *bool) {
		if !*cmp.Or(optional, new(false)) && (kind == "Secret" || slices.Contains(snapshot.SidecarConfigMaps, name)) {
			all = append(all, need{kind, types.NamespacedName{Namespace: a.Request.Namespace, Name: name}, key, false})
		}
	}
	for _, secret := range a.admitted.Spec.ImagePullSecrets {
		all = append(all, need{"Secret", types.NamespacedName{Namespace: a.Request.Namespace, Name: secret.Name}, "", true})
	}
	for _, c := range a.sidecars() {
		for _, variable := range c.Env {
			switch from := variable.ValueFrom; {
			case from == nil:
			case from.ConfigMapKeyRef != nil:
				add("ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key, from.ConfigMapKeyRef.Optional)
			case from.SecretKeyRef != nil:
				add("Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Key, from.SecretKeyRef.Optional)
			}
		}
		for _, mount := range c.VolumeMounts {
			for _, volume := range a.admitted.Spec.Volumes {
				switch {
				case volume.Name != mount.Name:
				case volume.ConfigMap != nil:
					add("ConfigMap", volume.ConfigMap.Name, fileIn[volume.ConfigMap.Name], volume.ConfigMap.Optional)
				case volume.Secret != nil:
					add("Secret", volume.Secret.SecretName, mount.SubPath, volume.Secret.Optional)
				}
			}
		}
	}
	return all
}

// readers returns, for each existing ConfigMap with that key, the agents whose sidecars read it.
func (in *input) readers(name, key string) map[types.NamespacedName]victims {
	found := map[types.NamespacedName]victims{}
	for _, a := range in.withSidecars() {
		wanted := need{"ConfigMap", types.NamespacedName{Namespace: a.Request.Namespace, Name: name}, key, false}
		if exists, _ := wanted.lookUp(in); exists && slices.Contains(needsOf(a), wanted) {
			found[wanted.NamespacedName] = append(found[wanted.NamespacedName], a)
		}
	}
	return found
}
