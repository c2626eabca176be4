package validate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// checkDeployment finds values that meet the schema, but with which the server's Pods cannot start.
func (c *checker) checkDeployment() {
	c.checkPorts()
	c.checkResources()
	c.checkProbe("livenessProbe", c.settings.LivenessProbe)
	c.checkProbe("readinessProbe", c.settings.ReadinessProbe)
	c.checkRunAsUser()
}

// hostPortOwners names what already listens on these ports of every node.
var hostPortOwners = map[int]string{
	10248: "the kubelet",
	10249: "kube-proxy",
	10250: "the kubelet",
	10256: "kube-proxy",
}

// listener is a port of the server, with the values key that sets it.
type listener struct {
	key  string
	port int
}

func (c *checker) checkPorts() {
	listeners := []listener{
		{key: "healthPort", port: c.settings.HealthPort},
		{key: "webhook.port", port: c.settings.Webhook.Port},
	}
	if c.settings.Metrics.Enabled {
		listeners = append(listeners, listener{key: "metrics.port", port: c.settings.Metrics.Port})
	}

	keyOfPort := map[int]string{}
	for _, l := range listeners {
		otherKey, usedByServer := keyOfPort[l.port]
		if usedByServer && l.port != 0 {
			c.findings.Add(finding.New(codes.PortClash, c.subject(l.key), fmt.Sprintf("%s uses port %d too", otherKey, l.port)).
				WithFix("give each listener its own port"))
		}
		keyOfPort[l.port] = l.key

		owner, usedByNode := hostPortOwners[l.port]
		if usedByNode && c.settings.HostNetwork {
			c.findings.Add(finding.New(codes.HostPortClash, c.subject(l.key),
				fmt.Sprintf("with hostNetwork, port %d belongs to %s", l.port, owner)).
				WithFix("choose a port that is free on the nodes, such as 10260"))
		}
	}
}

func (c *checker) checkResources() {
	requests := parseResourceList(c.settings.Resources.Requests)
	limits := parseResourceList(c.settings.Resources.Limits)

	requestUnitValid := c.checkMemoryUnit("resources.requests.memory", requests.Memory())
	limitUnitValid := c.checkMemoryUnit("resources.limits.memory", limits.Memory())
	if !requestUnitValid || !limitUnitValid {
		// Comparing the two would report the same mistake again.
		delete(limits, corev1.ResourceMemory)
	}

	for name, request := range requests {
		limit := limits[name]
		if limit.IsZero() || request.Cmp(limit) <= 0 {
			continue
		}
		c.findings.Add(finding.New(codes.InvalidValue, c.subject("resources.requests."+string(name)),
			fmt.Sprintf("%s is above the limit of %s", request.String(), limit.String())).
			WithFix("lower it, or raise the limit"))
	}
}

// parseResourceList returns nil for a list that is absent.
func parseResourceList(encoded json.RawMessage) corev1.ResourceList {
	var list corev1.ResourceList
	_ = json.Unmarshal(encoded, &list) // The schema has checked the quantities.
	return list
}

// checkMemoryUnit reports memory that is written as 256m in place of 256M, and then returns false.
func (c *checker) checkMemoryUnit(key string, memory *resource.Quantity) bool {
	if !strings.HasSuffix(memory.String(), "m") {
		return true
	}
	c.findings.Add(finding.New(codes.InvalidValue, c.subject(key), "the suffix m means thousandths of a byte").
		WithFix("write megabytes as M or Mi"))
	return false
}

// checkProbe finds a handler that was meant to replace the default one, which Helm's merge keeps.
func (c *checker) checkProbe(key string, probe probeHandlers) {
	hasOtherHandler := probe.Exec != nil || probe.GRPC != nil || probe.TCPSocket != nil
	if probe.HTTPGet != nil && hasOtherHandler {
		c.findings.Add(finding.New(codes.InvalidValue, c.subject(key),
			"it is merged with the default httpGet, and a probe may have only one handler").
			WithFix("set its httpGet to null"))
	}
}

// checkRunAsUser finds a root user beside runAsNonRoot, which Helm's merge keeps from the defaults.
func (c *checker) checkRunAsUser() {
	pod := c.settings.PodSecurityContext
	container := c.settings.SecurityContext

	// A field of the container wins over the same field of the Pod.
	runAsUser := cmp.Or(string(container.RunAsUser), string(pod.RunAsUser))
	runAsNonRoot := cmp.Or(string(container.RunAsNonRoot), string(pod.RunAsNonRoot))
	if runAsUser != "0" || runAsNonRoot != "true" {
		return
	}

	key := "podSecurityContext.runAsUser"
	if container.RunAsUser != nil {
		key = "securityContext.runAsUser"
	}
	c.findings.Add(finding.New(codes.InvalidValue, c.subject(key),
		"with runAsNonRoot, the kubelet will not start a container as root").
		WithFix("remove it; the server does not need root"))
}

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
