package validate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// checkAvailability finds values that go wrong when a server is down or a node is drained.
func (c *checker) checkAvailability() {
	c.checkDisruptionBudget()
	if c.settings.Webhook.Enabled {
		c.checkOutage()
	}
}

// checkOutage checks what happens to agent Pods while no server answers, and how likely that is.
func (c *checker) checkOutage() {
	replicas := c.settings.ReplicaCount
	servedInCluster := c.settings.Webhook.URL == ""
	failsOpen := c.settings.Webhook.FailurePolicy == "Ignore" && !c.settings.guardDenies()

	if servedInCluster && replicas == 0 {
		c.findings.Add(finding.New(codes.NoReplicas, c.subject("replicaCount"),
			"the webhook is registered, and no server would answer it").
			WithFix("set replicaCount to 2 or more, set webhook.url, or set webhook.enabled to false"))
	}
	if failsOpen {
		c.findings.Add(finding.New(codes.FailsOpen, c.subject("webhook.failurePolicy"),
			"while the server is unreachable, agents start without the proxy").
			WithFix("set it to Fail, or set guard.enabled to true"))
	}
	if servedInCluster && replicas == 1 && !failsOpen {
		c.findings.Add(finding.New(codes.SingleReplica, c.subject("replicaCount"),
			"no agent Pod can start while the only server restarts").
			WithFix("set replicaCount to 2 or more"))
	}
}

// checkDisruptionBudget checks that the PodDisruptionBudget lets at least one server be evicted.
func (c *checker) checkDisruptionBudget() {
	budget := c.settings.PodDisruptionBudget
	replicas := c.settings.ReplicaCount
	if !budget.Enabled || replicas == 0 {
		return
	}

	var key string
	var evictable int
	switch {
	case budget.MinAvailable != nil:
		key = "podDisruptionBudget.minAvailable"
		evictable = replicas - podCount(budget.MinAvailable, replicas)
	case budget.MaxUnavailable != nil:
		key = "podDisruptionBudget.maxUnavailable"
		evictable = podCount(budget.MaxUnavailable, replicas)
	default:
		return
	}

	if evictable < 1 {
		c.findings.Add(finding.New(codes.BudgetBlocksDrains, c.subject(key),
			fmt.Sprintf("with replicaCount %d no server may ever be evicted, so node drains hang", replicas)).
			WithFix("use maxUnavailable: 1 alone, or add replicas"))
	}
}

// podCount converts a budget's number or percentage to a number of Pods. Like Kubernetes, it rounds up.
func podCount(amount *intstr.IntOrString, replicas int) int {
	const roundUp = true
	count, _ := intstr.GetScaledValueFromIntOrPercent(amount, replicas, roundUp) // The schema has checked its form.
	return count
}
