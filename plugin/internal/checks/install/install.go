// Package install checks the release, its server and its CRD.
package install

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/dryruns"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// All has the checks of the whole install.
var All = checks.Group{
	Name: "Install",
	Checks: []checks.Check{
		kubernetesVersionCheck,
		releaseCheck,
		valuesCheck,
		registrationCheck,
		otherInjectorsCheck,
		crdCheck,
		crdVersionCheck,
		crdAuthCheck,
		replicasCheck,
		accessCheck,
		dryruns.DryRunCheck,
	},
}

// Injection is the part of All that decides whether one namespace is injected.
var Injection = checks.Group{
	Name:   "Install",
	Checks: []checks.Check{registrationCheck, dryruns.DryRunCheck},
}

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

var registrationCheck = checks.Check{
	Name:    "registration",
	Title:   "Webhook registration",
	Needs:   []cluster.Source{cluster.SourceInstalls, cluster.SourceConfigurations},
	Applies: checks.CoversInstall,
	Run:     checkRegistration,
}

// checkRegistration finds an install that injects nothing, because it has no webhook or its feature gate is off.
func checkRegistration(in *checks.Input) finding.List {
	var found finding.List
	if in.Install.Webhook == nil {
		found.Add(webhookMissingFinding(in))
		found.Add(in.SkippedAmong(cluster.SourceGuard)...)
	}

	if in.IsUnread(cluster.SourceServerConfig) {
		found.Add(in.Skipped(cluster.SourceServerConfig))
		return found
	}
	if in.ReadsRossoctlNames() && len(in.InstalledWebhooks()) == 1 {
		found.Add(finding.New(codes.WebhookMissing, checks.ReleaseSubject(in),
			"rossoctl.enabled is true and the webhook "+cluster.RossoctlInjectorName+
				" is not registered, so agents labelled "+workloads.RossoctlNames.TypeLabel+" start without the proxy").
			WithFix(finding.ReapplyChart))
	}
	for _, reason := range in.Example(metav1.NamespaceDefault).Reasons {
		if reason.Code == codes.InjectionDisabled {
			found.Add(finding.New(codes.InjectionDisabled, checks.ReleaseSubject(in), reason.Cause).WithFix(reason.Fix))
		}
	}
	return found
}

// webhookMissingFinding says what becomes of agent Pods, which depends on the guard.
func webhookMissingFinding(in *checks.Input) finding.Finding {
	const missing = "it has no MutatingWebhookConfiguration, so "
	const register = "set webhook.enabled to true if it is not, and " + finding.ReapplyChart
	f := finding.Finding{Code: codes.WebhookMissing, Severity: finding.Error, Subject: checks.ReleaseSubject(in), Fix: register}

	switch {
	case len(in.DenyingGuard) > 0:
		f.Message = missing + "agent Pods get no sidecars, and the guard denies them"
		liftGuard := finding.Kubectl("", append([]string{"delete", "validatingadmissionpolicybindings"}, in.DenyingGuard...)...)
		return f.WithRemedy(finding.Remedy{
			Advice:  register + ". To let agents start meanwhile, without the proxy, turn the guard off",
			Command: liftGuard,
		})
	case in.IsUnread(cluster.SourceGuard):
		f.Message = missing + "agents start without the proxy, or are denied if the guard is on"
	default:
		f.Message = missing + "agents start without the proxy"
	}
	return f
}
