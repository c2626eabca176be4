package cluster

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

const (
	// InjectorName is the webhook's name in this chart, in the earlier one and in kagenti-operator's.
	InjectorName = "inject.kagenti.io"
	// RossoctlInjectorName is this chart's second webhook, which selects Pods by the rossoctl names.
	RossoctlInjectorName = "rossoctl." + InjectorName
	// MirrorName is this chart's webhook that only rewrites images.
	MirrorName = "images.mirror." + InjectorName

	rossoctlOperatorWebhookName = "inject.rossoctl.io"
	earlierConfigurationSuffix  = "-authbridge-mutating-webhook-configuration"
)

// InjectorNameFor returns the name of the chart's webhook that is meant for a Pod with these labels.
func InjectorNameFor(podLabels map[string]string) string {
	if workloads.NamesOfPod(podLabels) == workloads.RossoctlNames {
		return RossoctlInjectorName
	}
	return InjectorName
}

// InstalledWebhooks returns the install's injection webhooks: none, one, or two with the rossoctl names.
func (s *Snapshot) InstalledWebhooks() []*Webhook {
	first := s.InstalledWebhook()
	if first == nil {
		return nil
	}
	return s.WebhooksOfInjector(first)
}

// InstalledWebhookFor returns the install's webhook that is meant for the Pod. If that one is not
// registered it returns the first, and if none is, nil.
func (s *Snapshot) InstalledWebhookFor(pod *corev1.Pod) *Webhook {
	for _, w := range s.InstalledWebhooks() {
		if w.Name == InjectorNameFor(pod.Labels) {
			return w
		}
	}
	return s.InstalledWebhook()
}

// WebhooksOfInjector returns both injection webhooks of a release of this chart, given either.
// For any other webhook, it returns only that one.
func (s *Snapshot) WebhooksOfInjector(w *Webhook) []*Webhook {
	if w.Name != InjectorName && w.Name != RossoctlInjectorName {
		return []*Webhook{w}
	}
	first := s.inConfigurationOf(w, InjectorName)
	second := s.inConfigurationOf(w, RossoctlInjectorName)
	if first == nil || second == nil {
		return []*Webhook{w}
	}
	return []*Webhook{first, second}
}

// inConfigurationOf returns the webhook with that name in the same configuration as w, or nil.
func (s *Snapshot) inConfigurationOf(w *Webhook, name string) *Webhook {
	for _, other := range s.Webhooks {
		if other.Name == name && other.Configuration.Unstructured == w.Configuration.Unstructured {
			return other
		}
	}
	return nil
}

// InjectorKind says which program is behind a webhook that injects AuthBridge.
type InjectorKind int

// The kinds of injector.
const (
	NotAnInjector InjectorKind = iota
	// UnknownInjector injects AuthBridge, and has no name or label that says more.
	UnknownInjector
	ThisChart
	EarlierWebhook
	KagentiOperator
	RossoctlOperator
)

// InjectorKind goes by the names and labels that each chart gives its objects,
// since they share the webhook's name and its path.
func (w *Webhook) InjectorKind() InjectorKind {
	hasInjectorName := w.Name == InjectorName || w.Name == RossoctlInjectorName || w.Name == rossoctlOperatorWebhookName
	injects := w.Mutating() && (hasInjectorName || w.Path() == names.InjectPath)
	configuration := w.Configuration.GetName()
	application := w.Configuration.GetLabels()["app.kubernetes.io/name"]

	switch {
	case !injects:
		return NotAnInjector
	case w.HasChartLabels():
		return ThisChart
	case strings.HasSuffix(configuration, earlierConfigurationSuffix):
		return EarlierWebhook
	case w.Name == rossoctlOperatorWebhookName:
		return RossoctlOperator
	case strings.Contains(configuration, "operator") || strings.Contains(application, "operator"):
		return KagentiOperator
	default:
		return UnknownInjector
	}
}

// operatorGatesConfigMaps hold each operator's feature gates, in its own namespace.
var operatorGatesConfigMaps = map[InjectorKind]string{
	KagentiOperator:  "kagenti-feature-gates",
	RossoctlOperator: "rossoctl-feature-gates",
}

// readOperatorGates finds the operators whose webhook stays registered, but adds no proxy.
// One whose gates cannot be read is taken to inject.
func (r *reader) readOperatorGates() {
	for _, w := range r.Webhooks {
		kind := w.InjectorKind()
		name, isOperator := operatorGatesConfigMaps[kind]
		service := w.ClientConfig.Service
		if !isOperator || service == nil {
			continue
		}
		configMap, err := r.clientset.CoreV1().ConfigMaps(service.Namespace).Get(r.ctx, name, metav1.GetOptions{})
		switch {
		case err == nil:
			w.InjectionIsOff = gatesStopInjection(kind, configMap.Data["feature-gates.yaml"])
		case !apierrors.IsNotFound(err):
			r.Unread[SourceOperatorGates] = err
		}
	}
}

func gatesStopInjection(kind InjectorKind, file string) bool {
	var gates struct {
		GlobalEnabled *bool `json:"globalEnabled"`
		EnvoyProxy    *bool `json:"envoyProxy"`
		SpiffeHelper  *bool `json:"spiffeHelper"`
	}
	if err := yaml.Unmarshal([]byte(file), &gates); err != nil {
		return false
	}
	if !ptr.Deref(gates.GlobalEnabled, true) {
		return true
	}
	// Rossoctl's operator adds its proxy whatever these two say.
	return kind == KagentiOperator && !ptr.Deref(gates.EnvoyProxy, true) && !ptr.Deref(gates.SpiffeHelper, true)
}
