package workloads

import (
	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// Names are what one release of the platform calls its labels and its API group.
type Names struct {
	// TypeLabel marks a Pod as an agent or a tool.
	TypeLabel string
	// InjectLabel opts a Pod out.
	InjectLabel string
	// NamespaceLabel marks a namespace as meant for agents.
	NamespaceLabel string
	// RuntimeGroup is the API group of its AgentRuntimes.
	RuntimeGroup string
	// Operator is what messages call the operator that labels the targets of those AgentRuntimes.
	Operator string
}

var (
	// KagentiNames are always read.
	KagentiNames = Names{
		TypeLabel:      names.TypeLabel,
		InjectLabel:    names.InjectLabel,
		NamespaceLabel: "kagenti-enabled",
		RuntimeGroup:   v1alpha1.AgentRuntimes.Group,
		Operator:       "kagenti-operator",
	}
	// RossoctlNames are those from v0.7 of the platform. The server reads them only with rossoctl.enabled.
	RossoctlNames = Names{
		TypeLabel:      names.AsRossoctl(names.TypeLabel),
		InjectLabel:    names.AsRossoctl(names.InjectLabel),
		NamespaceLabel: "rossoctl-enabled",
		RuntimeGroup:   names.RossoctlRuntimeGroup,
		Operator:       "Rossoctl's operator",
	}
	// AllNames lists both.
	AllNames = []Names{KagentiNames, RossoctlNames}
)

// typeValues are the values of a type label that the webhook acts on.
var typeValues = []string{names.Agent, names.Tool}

// IsAgentOrTool reports whether the labels are those of an agent or a tool under these names.
func (n Names) IsAgentOrTool(labels map[string]string) bool {
	return names.IsAgentOrTool(labels[n.TypeLabel])
}

// RuntimeResource is the name of the AgentRuntime CRD. kubectl needs it in full where both CRDs exist.
func (n Names) RuntimeResource() string {
	return v1alpha1.AgentRuntimes.Resource + "." + n.RuntimeGroup
}

// IsAgentOrTool reports whether the labels are those of an agent or a tool, under either set of names.
func IsAgentOrTool(labels map[string]string) bool {
	return KagentiNames.IsAgentOrTool(labels) || RossoctlNames.IsAgentOrTool(labels)
}

// NamesOfPod returns the names under which a Pod is selected. As in the chart's selectors, Kagenti's come first.
func NamesOfPod(labels map[string]string) Names {
	if RossoctlNames.IsAgentOrTool(labels) && !KagentiNames.IsAgentOrTool(labels) {
		return RossoctlNames
	}
	return KagentiNames
}
