package install

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var kubernetesVersionCheck = checks.Check{
	Name:  "kubernetes-version",
	Title: "Kubernetes version of the cluster and its nodes",
	Run:   checkKubernetesVersion,
}

// nativeSidecarsSince is the minor version from which native sidecars are on by default. The chart requires it.
const nativeSidecarsSince = 29

// checkKubernetesVersion finds an API server or kubelets that are too old for native sidecars.
func checkKubernetesVersion(in *checks.Input) finding.List {
	var found finding.List
	if checks.IsOlderThan(in.ServerVersion, nativeSidecarsSince) {
		found.Add(finding.New(codes.ClusterTooOld, finding.Subject{Object: "cluster"},
			fmt.Sprintf("it runs %s, and the chart needs 1.29 or later", in.ServerVersion)).
			WithFix("upgrade the cluster"))
	}
	found.Add(kubeletVersionFindings(in)...)
	return found
}

func kubeletVersionFindings(in *checks.Input) finding.List {
	if in.IsUnread(cluster.SourceNodes) {
		return finding.List{in.Skipped(cluster.SourceNodes)}
	}
	if !mayUseNativeSidecars(in) {
		return nil
	}

	var oldNodes []string
	for node, kubeletVersion := range in.Kubelets {
		if checks.IsOlderThan(kubeletVersion, nativeSidecarsSince) {
			oldNodes = append(oldNodes, node+" ("+kubeletVersion+")")
		}
	}
	if len(oldNodes) == 0 {
		return nil
	}
	return finding.List{finding.New(codes.NodeTooOld, finding.Subject{Object: "Nodes"},
		fmt.Sprintf("agents cannot start on %s, "+
			"where the kubelet is too old for native sidecars and waits for them to end",
			lists.Summarize(oldNodes))).
		WithFix("upgrade those nodes to 1.29 or later, or set defaults.nativeSidecars to false")}
}

// mayUseNativeSidecars is also true when the server's configuration is unread, because they are the default.
func mayUseNativeSidecars(in *checks.Input) bool {
	if in.Injector == nil {
		return true
	}
	_, pod, err := in.Example(metav1.NamespaceDefault).Admitted()
	return err == nil && slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.RestartPolicy != nil })
}
