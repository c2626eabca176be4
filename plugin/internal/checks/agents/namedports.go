package agents

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

var namedPortsCheck = checks.Check{
	Name:          "named-ports",
	Title:         "Named Service ports",
	Needs:         append([]cluster.Source{cluster.SourceAgentServices}, checks.AgentSources...),
	Applies:       (*cluster.Snapshot).MayMissSidecarPorts,
	WhyNoEvidence: noAgentServices,
	Run:           checkNamedPorts,
}

// checkNamedPorts finds the Services whose named targetPort moves to a native sidecar, where this cluster
// does not look for it.
func checkNamedPorts(in *checks.Input) finding.List {
	found := in.UnobservedAgents()
	for _, service := range in.AgentServices {
		for index := range service.Spec.Ports {
			found.Add(namedPortFindings(in, service, index)...)
		}
	}
	return found
}

// namedPortFindings judges the Service's port with that index.
func namedPortFindings(in *checks.Input, service *corev1.Service, index int) finding.List {
	target := service.Spec.Ports[index].TargetPort
	if target.Type != intstr.String {
		return nil
	}

	var affected checks.Affected
	var numbers []int32
	for _, a := range in.AgentsWithSidecars() {
		number, found := nativeSidecarPort(a, target.StrVal)
		if found && !a.IsExample && a.IsBehind(service) {
			affected = append(affected, a)
			numbers = append(numbers, number)
		}
	}
	if len(affected) == 0 {
		return nil
	}

	remedy := finding.Remedy{Advice: "annotate the Pod template " + names.NativeAnnotation + `: "false"`}
	// One number cannot stand for a name that differs from agent to agent.
	if slices.Min(numbers) == slices.Max(numbers) {
		patch := fmt.Sprintf(`[{"op":"replace","path":"/spec/ports/%d/targetPort","value":%d}]`, index, numbers[0])
		remedy.Advice += ", or give targetPort as a number"
		remedy.Command = finding.Kubectl(service.Namespace, "patch", "service", service.Name, "--type=json", "-p", patch)
	}
	f := finding.New(codes.NamedPortOnSidecar, finding.About("Service", service.Namespace, service.Name),
		fmt.Sprintf("its targetPort %q is on the native sidecar of %s, "+
			"where Kubernetes before 1.33 does not look, so that port has no endpoints", target.StrVal, affected))
	return finding.List{f.WithRemedy(remedy).WithAffected(affected.Subjects())}
}

// nativeSidecarPort returns the number of the port with that name, if one of the agent's native sidecars has it.
func nativeSidecarPort(a *agents.Agent, name string) (number int32, found bool) {
	for _, container := range a.Next.Spec.InitContainers {
		if !slices.Contains(a.Status.Sidecars, container.Name) {
			continue
		}
		for _, port := range container.Ports {
			if port.Name == name {
				return port.ContainerPort, true
			}
		}
	}
	return 0, false
}

func noAgentServices(in *checks.Input) string {
	return cmp.Or(checks.NoSidecars(in), checks.UnlessFound(len(in.AgentServices) > 0, "the agents' namespaces have no Service"))
}
