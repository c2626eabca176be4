package checks

import (
	"fmt"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

// nativeSidecars are on by default from this minor version, which is also the chart's floor.
const nativeSidecars = 29

func olderThan(text string, minor uint) bool {
	parsed, err := version.ParseGeneric(text)
	return err == nil && parsed.LessThan(version.MajorMinor(1, minor))
}

var kubernetesVersion = Check{
	Title: "the cluster and its nodes run native sidecars",
	run: func(in *input, found *finding.List) {
		if olderThan(in.ServerVersion, nativeSidecars) {
			found.Add(finding.Finding{
				Code:     finding.ClusterTooOld,
				Severity: finding.Error,
				Subject:  finding.Subject{Object: "cluster"},
				Message:  fmt.Sprintf("it runs %s, and the chart needs 1.29", in.ServerVersion),
				Fix:      "upgrade it",
			})
		}
		if in.skip(found, snapshot.SourceNodes) || in.Engine.Injector != nil && !usesNativeSidecars(in) {
			return
		}
		var old []string
		for node, kubelet := range in.Kubelets {
			if olderThan(kubelet, nativeSidecars) {
				old = append(old, node+" ("+kubelet+")")
			}
		}
		if len(old) > 0 {
			found.Add(finding.Finding{
				Code:     finding.NodeTooOld,
				Severity: finding.Error,
				Subject:  finding.Subject{Object: "Nodes"},
				Message:  fmt.Sprintf("agents cannot start on %s, where a native sidecar is an init container that never ends", some(old)),
				Fix:      "upgrade them to 1.29, or set defaults.nativeSidecars to false",
			})
		}
	},
}

func usesNativeSidecars(in *input) bool {
	example := in.newAgent(in.Engine.AdmitPod(in.ExamplePod("default")))
	for _, c := range example.admitted.Spec.InitContainers {
		if c.RestartPolicy != nil {
			return true
		}
	}
	return false
}
