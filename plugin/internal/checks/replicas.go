package checks

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var replicas = Check{
	Title: "its replicas are ready",
	needs: needs(snapshot.SourceInstalls),
	// With webhook.url the server runs elsewhere, and the handshake and the canary speak for it.
	applies: func(s *snapshot.Snapshot) bool {
		switch i := s.Install; {
		case i == nil:
			return installed(s)
		case i.Webhook != nil:
			return i.Webhook.Backend != nil
		default:
			return i.Deployment == nil || *i.Deployment.Spec.Replicas > 0
		}
	},
	run: func(in *input, found *finding.List) {
		d := in.Install.Deployment
		if d == nil {
			found.Add(finding.Finding{
				Code:     finding.ReplicasDown,
				Severity: finding.Error,
				Subject:  releaseSubject(in),
				Message:  "it has no Deployment",
				Fix:      reapply,
			})
			return
		}
		wanted, ready, severity := *d.Spec.Replicas, d.Status.ReadyReplicas, finding.Warning
		if ready == 0 {
			severity = finding.Error
		}
		cause, fix := whyDown(d, in.Install.Pods)
		switch about := finding.About("Deployment", d.Namespace, d.Name); {
		case ready < max(wanted, 1):
			found.Add(finding.Finding{
				Code:     finding.ReplicasDown,
				Severity: severity,
				Subject:  about,
				Message:  fmt.Sprintf("%d of %d replicas are ready: %s", ready, wanted, cause),
				Fix:      fix,
			})
		case d.Status.UpdatedReplicas < wanted:
			found.Add(finding.Finding{
				Code:     finding.ReplicasDown,
				Severity: severity,
				Subject:  about,
				Message:  fmt.Sprintf("its rollout has not finished: %s", cause),
				Fix:      fix,
			})
		}
	},
}

func whyDown(d *appsv1.Deployment, pods []*corev1.Pod) (cause, fix string) {
	if *d.Spec.Replicas == 0 {
		return "it is scaled to zero", fmt.Sprintf("set replicaCount to 2. For now: kubectl -n %s scale deployment/%s --replicas=2", d.Namespace, d.Name)
	}
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return condition.Message, "remove what stops its Pods from being created"
		}
	}
	for _, pod := range pods {
		if cause, fix := whyNotReady(pod); cause != "" && pod.DeletionTimestamp == nil {
			return "Pod " + pod.Name + " " + cause, fix
		}
	}
	return "no Pod says why", fmt.Sprintf("read its events: kubectl -n %s describe deployment %s", d.Namespace, d.Name)
}

func whyNotReady(pod *corev1.Pod) (cause, fix string) {
	describe := fmt.Sprintf("read its events: kubectl -n %s describe pod %s", pod.Namespace, pod.Name)
	if pod.Spec.NodeName == "" {
		cause = "has no node"
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Message != "" {
				cause += ": " + condition.Message
			}
		}
		return cause, "add a node that fits it, or relax nodeSelector, affinity, tolerations or resources"
	}
	if len(pod.Status.ContainerStatuses) == 0 {
		return "has not started", describe
	}
	status := pod.Status.ContainerStatuses[0]
	ended, waiting := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated), status.State.Waiting
	switch {
	case status.Ready:
		return "", ""
	case waiting != nil && strings.Contains(waiting.Reason, "Image"):
		return "cannot pull " + status.Image + " (" + waiting.Reason + ")", "no image is published: build and push one, then set image.repository and any imagePullSecrets"
	case ended != nil && ended.Reason == "OOMKilled":
		return "ran out of memory", "raise resources.limits.memory"
	case ended != nil:
		lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
		return fmt.Sprintf("exited with %d: %.400s", ended.ExitCode, lines[len(lines)-1]), "correct what its last log line names"
	case waiting != nil:
		return strings.TrimSpace("is in " + waiting.Reason + " " + waiting.Message), describe
	}
	return "runs and is not ready", fmt.Sprintf("read its log: kubectl -n %s logs %s", pod.Namespace, pod.Name)
}
