package restart

import (
	"bytes"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

const (
	// restartedAtAnnotation is the one that kubectl rollout restart puts on a Pod template.
	restartedAtAnnotation = "kubectl.kubernetes.io/restartedAt"
	// inProgressAnnotation marks a workload that a run has restarted, until that run has ended well.
	// It holds the same time, after allPrefix for a run with --all, and lets the next run continue.
	inProgressAnnotation = "kagenti.io/restart-in-progress"
	allPrefix            = "all "
	// fieldManager is not kubectl's, whose fields Flux takes over and removes, which would roll the workload again.
	fieldManager = "helm-kagenti"
)

// mark is the value of inProgressAnnotation. It is zero for a workload that has none.
type mark struct {
	restartedAt string
	withAll     bool
}

func (m mark) exists() bool {
	return m.restartedAt != ""
}

func markOf(workload *workloads.Workload) mark {
	restartedAt, withAll := strings.CutPrefix(workload.Object.GetAnnotations()[inProgressAnnotation], allPrefix)
	return mark{restartedAt: restartedAt, withAll: withAll}
}

// validMark returns the agent's mark only if its last restart is that of a run which has not ended well.
func validMark(ctx context.Context, c Cluster, agent *agents.Agent) mark {
	if whyByHand(agent) != "" {
		return mark{}
	}
	found := markOf(agent.Template)
	if !found.exists() || found.restartedAt != stampOf(agent.Template.Pod) {
		return mark{}
	}
	// A Deployment's controller copies the mark to the ReplicaSet, and kubectl rollout undo copies it back
	// together with its stamp. Only the field's manager shows that.
	current, err := c.Get(ctx, agent.Template)
	if err != nil || !slices.ContainsFunc(current.Object.GetManagedFields(), isOurMark) {
		return mark{}
	}
	return found
}

func isOurMark(entry metav1.ManagedFieldsEntry) bool {
	if entry.Manager != fieldManager || entry.FieldsV1 == nil {
		return false
	}
	return bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+inProgressAnnotation+`"`))
}

// stampOf returns the time of the restart that the Pod or the template comes from, or "".
func stampOf(pod *corev1.Pod) string {
	return pod.Annotations[restartedAtAnnotation]
}

// isOfTemplate reports whether the Pod was made since the workload's last restart.
func isOfTemplate(pod *corev1.Pod, workload *workloads.Workload) bool {
	return stampOf(pod) == stampOf(workload.Pod)
}
