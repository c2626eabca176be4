package install

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var replicasCheck = checks.Check{
	Name:    "replicas",
	Title:   "Server replicas",
	Needs:   []cluster.Source{cluster.SourceInstalls},
	Applies: mayRunInCluster,
	Run:     checkReplicas,
}

// mayRunInCluster is false for a server that runs elsewhere, at webhook.url. The handshake and the dry run
// cover such a server.
func mayRunInCluster(s *cluster.Snapshot) bool {
	install := s.Install
	if install == nil {
		return s.MayBeInstalled()
	}
	if install.Webhook != nil {
		return install.Webhook.Backend != nil
	}
	return install.Deployment == nil || *install.Deployment.Spec.Replicas > 0
}

// checkReplicas finds a server Deployment that is missing, has replicas that are not ready, or is still rolling out.
func checkReplicas(in *checks.Input) finding.List {
	deployment := in.Install.Deployment
	if deployment == nil {
		return finding.List{finding.New(codes.ReplicasDown, checks.ReleaseSubject(in), "it has no Deployment").
			WithFix(finding.ReapplyChart)}
	}

	desired := *deployment.Spec.Replicas
	ready := deployment.Status.ReadyReplicas
	var symptom string
	switch {
	case ready < max(desired, 1):
		symptom = fmt.Sprintf("%d of %d replicas are ready", ready, desired)
	case deployment.Status.UpdatedReplicas < desired:
		symptom = "its rollout has not finished"
	default:
		return nil
	}

	severity := finding.Warning
	if ready == 0 {
		severity = finding.Error
	}
	cause, fix := diagnoseDeployment(deployment, in.Install.Pods)
	f := finding.New(codes.ReplicasDown, finding.About("Deployment", deployment.Namespace, deployment.Name),
		symptom+": "+cause).
		WithSeverity(severity)
	return finding.List{f.WithRemedy(fix)}
}

// diagnoseDeployment says why a Deployment lacks replicas, from its own status or from its first unready Pod.
func diagnoseDeployment(deployment *appsv1.Deployment, pods []*corev1.Pod) (cause string, fix finding.Remedy) {
	if *deployment.Spec.Replicas == 0 {
		scale := finding.Kubectl(deployment.Namespace, "scale", "deployment/"+deployment.Name, "--replicas=2")
		return "it is scaled to zero", finding.Remedy{Advice: "set replicaCount to 2. For now", Command: scale}
	}
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return condition.Message, finding.Remedy{Advice: "remove what stops its Pods from being created"}
		}
	}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		cause, fix := diagnosePod(pod)
		if cause != "" {
			return "Pod " + pod.Name + " " + cause, fix
		}
	}
	describe := finding.Kubectl(deployment.Namespace, "describe", "deployment", deployment.Name)
	return "no Pod's status gives the cause", finding.Remedy{Advice: "read its events", Command: describe}
}

// diagnosePod says why a server Pod is not ready. The cause is empty if it is ready.
func diagnosePod(pod *corev1.Pod) (cause string, fix finding.Remedy) {
	if pod.Spec.NodeName == "" {
		return whyUnscheduled(pod), finding.Remedy{
			Advice: "add a node that fits it, or relax nodeSelector, affinity, tolerations or resources",
		}
	}
	readEvents := finding.Remedy{
		Advice:  "read its events",
		Command: finding.Kubectl(pod.Namespace, "describe", "pod", pod.Name),
	}
	if len(pod.Status.ContainerStatuses) == 0 {
		return "has not started", readEvents
	}

	status := pod.Status.ContainerStatuses[0]
	terminated := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	waiting := status.State.Waiting
	switch {
	case status.Ready:
		return "", finding.Remedy{}
	case waiting != nil && strings.Contains(waiting.Reason, "Image"):
		cause = fmt.Sprintf("cannot pull %s (%s)", status.Image, waiting.Reason)
		return cause, finding.Remedy{
			Advice: "this project publishes no image: build and push one, " +
				"then set image.repository and any imagePullSecrets",
		}
	case terminated != nil && terminated.Reason == "OOMKilled":
		return "ran out of memory", finding.Remedy{Advice: "raise resources.limits.memory"}
	case terminated != nil:
		cause = fmt.Sprintf("exited with %d: %.400s", terminated.ExitCode, lastLine(terminated.Message))
		return cause, finding.Remedy{Advice: "correct the cause in that last line of its log"}
	case waiting != nil:
		return strings.TrimSpace("is in " + waiting.Reason + " " + waiting.Message), readEvents
	default:
		logs := finding.Kubectl(pod.Namespace, "logs", pod.Name)
		return "is running but not ready", finding.Remedy{Advice: "read its log", Command: logs}
	}
}

func whyUnscheduled(pod *corev1.Pod) string {
	cause := "has no node"
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Message != "" {
			cause += ": " + condition.Message
		}
	}
	return cause
}

func lastLine(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return lines[len(lines)-1]
}

var accessCheck = checks.Check{
	Name:    "server-permissions",
	Title:   "Server permissions",
	Needs:   []cluster.Source{cluster.SourceInstalls, cluster.SourceAccess},
	Applies: mayHaveDeployment,
	Run:     checkAccess,
}

func mayHaveDeployment(s *cluster.Snapshot) bool {
	if s.Install == nil {
		return s.MayBeInstalled()
	}
	return s.Install.Deployment != nil || s.Unread[cluster.SourceInstalls] != nil
}

// checkAccess finds the permissions that the server's ServiceAccount lacks, with one finding for each resource.
func checkAccess(in *checks.Input) finding.List {
	verbsByResource := map[string][]string{}
	for _, denied := range in.Denied {
		resource := strings.TrimSpace(denied.Resource + " " + denied.Name)
		// Two API groups have a resource named agentruntimes.
		if denied.Group == workloads.RossoctlNames.RuntimeGroup {
			resource = workloads.RossoctlNames.RuntimeResource()
		}
		verbsByResource[resource] = append(verbsByResource[resource], denied.Verb)
	}

	deployment := in.Install.Deployment
	account := deployment.Spec.Template.Spec.ServiceAccountName
	var found finding.List
	for resource, verbs := range verbsByResource {
		message := fmt.Sprintf("the webhook server may not %s %s", strings.Join(verbs, ", "), resource)
		if strings.HasPrefix(resource, v1alpha1.AgentRuntimes.Resource) {
			message += ", so it cannot tell an agent's rules, and refuses new agents' Pods"
		}
		found.Add(finding.New(codes.RBACMissing, finding.About("ServiceAccount", deployment.Namespace, account), message).
			WithFix("grant that permission; if rbac.create is true, " + finding.ReapplyChart))
	}
	return found
}
