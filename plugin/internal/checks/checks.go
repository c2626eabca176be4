// Package checks finds faults in a snapshot. Each check is a pure function, in a file of its own.
package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// Check is one line of the checklist.
type Check struct {
	// Name identifies the check in JSON, and never changes.
	Name string
	// Title names what is checked. It claims nothing, because it is also printed beside a failure.
	Title string

	// needs are the sources without which the check is reported as skipped.
	needs []cluster.Source
	// alsoReads are the sources without which the check still runs, and cannot pass.
	alsoReads []cluster.Source
	// applies reports whether the check belongs in the checklist at all. If it is nil, the check always does.
	applies func(*cluster.Snapshot) bool
	// whyNoEvidence says why finding nothing is not a pass, or returns "".
	// It is nil for a check whose sources are evidence in themselves.
	whyNoEvidence func(*input) string
	// run returns the findings. It is called only if the check applies and all that it needs was read.
	run func(*input) finding.List
}

// Group is a list of checks under one heading.
type Group struct {
	Name   string
	Checks []Check
}

// The checks of each command.
var (
	Certs  = []Group{certificateGroup}
	Audit  = []Group{webhookGroup, caBundleGroup}
	Doctor = []Group{installGroup, certificateGroup, webhookGroup, callsGroup, namespaceGroup, agentGroup}
	// AgentNamespace is the doctor's checklist for one namespace.
	AgentNamespace = []Group{injectionGroup, namespaceGroup, agentGroup}
)

var installGroup = Group{
	Name: "Install",
	Checks: []Check{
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
		dryRunCheck,
	},
}

// injectionGroup is the part of installGroup that decides whether one namespace is injected.
var injectionGroup = Group{
	Name:   "Install",
	Checks: []Check{registrationCheck, dryRunCheck},
}

var certificateGroup = Group{
	Name:   "Certificates",
	Checks: []Check{caBundleCheck, servingCertificateCheck},
}

// caBundleGroup is the part of certificateGroup that needs no handshake.
var caBundleGroup = Group{
	Name:   "Certificates",
	Checks: []Check{caBundleCheck},
}

var webhookGroup = Group{
	Name: "Webhooks",
	Checks: []Check{
		deadlockCheck,
		controlPlaneCheck,
		wildcardsCheck,
		serviceCheck,
		endpointsCheck,
		serviceSelectorCheck,
		networkPolicyCheck,
		extensionsCheck,
		driftCheck,
		reinvocationCheck,
		overlapCheck,
		neverMatchesCheck,
		excludedNamespacesCheck,
		timeoutCheck,
		chainCheck,
		conformanceCheck,
	},
}

// callsGroup is the part of the webhooks' checks that needs dry runs.
var callsGroup = Group{
	Name:   "Webhooks",
	Checks: []Check{callsCheck},
}

var namespaceGroup = Group{
	Name: "Agent namespaces",
	Checks: []Check{
		sidecarNeedsCheck,
		tokenChecksCheck,
		routesCheck,
		csiDriverCheck,
		podSecurityCheck,
		namedPortsCheck,
	},
}

var agentGroup = Group{
	Name: "Agents",
	Checks: []Check{
		admissionCheck,
		containersCheck,
		runningPodsCheck,
		protectionCheck,
		runtimeTargetsCheck,
		authCheck,
		typosCheck,
	},
}
