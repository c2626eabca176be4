package inject

var (
	injectionDisabled = Notice{codeInjectionDisabled, "injection is off for the whole cluster", "set featureGates.globalEnabled to true"}
	staticPod         = Notice{codeStaticPod, "a static Pod runs from a file on its node, which no webhook can change", "run it as a DaemonSet"}
)

// Skips says whether the Pod gets nothing, and why. It needs no owner or
// AgentRuntime, so a caller can ask before it pays for those.
func (in *Injector) Skips(pod *Pod, namespace string) (reason Notice, skip bool) {
	labels := pod.fields.Metadata.Labels
	switch kind := labels[labelType]; {
	case !in.gates.GlobalEnabled:
		return injectionDisabled, true
	case kind != "agent" && kind != "tool":
		return Notice{codeNotAnAgent, "the Pod is not labelled as an agent or a tool", "label the Pod template " + labelType + ": agent"}, true
	case labels[labelInject] == "disabled":
		return Notice{codeOptedOut, "the Pod is labelled " + labelInject + ": disabled", "remove that label"}, true
	case pod.static():
		return staticPod, true
	case in.features(&pod.fields.Metadata) != features{}, in.config.Mirror.mirrorsWholePod(namespace), len(in.addonsFor(pod, namespace)) > 0:
		return Notice{}, false
	case kind == "tool" && !in.gates.InjectTools:
		return Notice{codeToolsDisabled, "tools get no sidecars", "set featureGates.injectTools to true"}, true
	}
	return Notice{codeNoSidecars, "gates, defaults or labels turn every sidecar off", "check featureGates, defaults.sidecars and the Pod's *-inject labels"}, true
}

// features are the three jobs of AuthBridge, in one container or in several.
type features struct {
	proxy        bool
	spire        bool
	registration bool
}

func (in *Injector) features(meta *podMeta) features {
	if meta.Labels[labelType] == "tool" && !in.gates.InjectTools {
		return features{}
	}
	defaults := &in.config.Sidecars
	return features{
		proxy: switchedOn(in.gates.EnvoyProxy, meta.Labels[labelProxy], defaults.EnvoyProxy.Enabled),
		spire: switchedOn(in.gates.SpiffeHelper, meta.Labels[labelSpiffeHelper], defaults.SpiffeHelper.Enabled) &&
			meta.Labels[labelSpire] != "disabled",
		// Always opt-in: normally kagenti-operator registers the client and names its Secret.
		registration: switchedOn(in.gates.ClientRegistration, meta.Labels[labelRegistration], false) &&
			credentialsSecret(meta) == "",
	}
}

// switchedOn: a closed gate beats the label, and the label beats the default.
func switchedOn(gate bool, label string, byDefault bool) bool {
	return gate && label != "false" && (label == "true" || byDefault)
}
