package restart

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// whyByHand says why a restart cannot replace the workload's Pods, or returns "".
func whyByHand(agent *agents.Agent) string {
	key := agent.Key
	switch {
	case key.Kind == "Pod":
		return "it is a bare Pod, which nothing would create again"
	case key.Group == batchv1.GroupName:
		return "its Pods run to completion, and a restart would lose their work"
	case agent.Template == nil || key.Group != appsv1.GroupName || key.Kind == "ReplicaSet":
		return "this kind of workload has no rollout that the plugin knows"
	}

	object := agent.Template.Object
	isPaused, _ := object.Field("spec", "paused").(bool)
	strategy := object.Text("spec", "updateStrategy", "type")
	partition, _ := object.Field("spec", "updateStrategy", "rollingUpdate", "partition").(int64)
	switch {
	case isPaused:
		return reasonPaused
	case strategy == string(appsv1.OnDeleteStatefulSetStrategyType):
		return "its update strategy is OnDelete, so a restart would replace no Pod"
	case partition > 0:
		return "its update strategy has a partition, so a restart would replace only some Pods"
	default:
		return ""
	}
}

const reasonPaused = "its rollout is paused"

func byHandFinding(agent *agents.Agent, cause string) finding.Finding {
	f := finding.New(codes.RestartByHand, agent.Subject(), cause)
	return f.WithRemedy(byHandFix(agent))
}

func byHandFix(agent *agents.Agent) finding.Remedy {
	key := agent.Key
	pods := agent.Stale()
	if len(pods) == 0 {
		pods = []string{agent.NewestPod().Name}
	}
	// It has no command if replacing a Pod would do harm, or if nothing would replace it.
	usual := agent.RestartFix(pods)
	switch {
	case usual.Command == "":
		return usual
	case key.Group == batchv1.GroupName:
		return finding.Remedy{Advice: "let it finish; the Pods of the next Job get the current sidecars"}
	case whyByHand(agent) == reasonPaused:
		return finding.Remedy{
			Advice:  "resume it, and run this again",
			Command: finding.Kubectl(key.Namespace, "rollout", "resume", strings.ToLower(key.String())),
		}
	default:
		return finding.Remedy{
			Advice:  "delete its Pods one at a time, and wait for each new one. For the first",
			Command: finding.Kubectl(key.Namespace, "delete", "pod", agent.Replaceable(pods)[0]),
		}
	}
}
