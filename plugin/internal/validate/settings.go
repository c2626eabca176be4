package validate

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// settings are the merged values that the checks read. The fields have no JSON tags,
// because encoding/json matches them to the keys of values.yaml whatever their case.
type settings struct {
	ReplicaCount int
	Image        struct {
		Repository string
		Digest     string
		// Tag may be text or a number.
		Tag json.RawMessage
	}
	ImagePullSecrets []json.RawMessage
	Webhook          struct {
		Enabled           bool
		FailurePolicy     string
		URL               string
		Port              int
		ExcludeNamespaces []string
		Annotations       map[string]string
	}
	Defaults struct {
		overridable
		Overrides []override
		Addons    []struct {
			InitContainers []addonContainer
			Sidecars       []addonContainer
		}
		Mirror struct {
			Enforce     bool
			Namespaces  []string
			PullSecrets []string
		}
	}
	FeatureGates struct {
		GlobalEnabled bool
	}
	Guard struct {
		Enabled bool
		Action  string
	}
	TLS struct {
		CALifetime     string
		LeafLifetime   string
		CAOverlap      string
		ExistingSecret string
		CABundle       string
		ClientCA       string
	}
	CertManager struct {
		Enabled bool
		Issuer  struct {
			Create bool
			Name   string
		}
	}
	RBAC struct {
		Create bool
	}
	Metrics struct {
		PodMonitor struct{ Enabled bool }
		Enabled    bool
		Port       int
	}
	HealthPort          int
	HostNetwork         bool
	PodDisruptionBudget struct {
		Enabled        bool
		MinAvailable   *intstr.IntOrString
		MaxUnavailable *intstr.IntOrString
	}
	Resources struct {
		Requests json.RawMessage
		Limits   json.RawMessage
	}
	LivenessProbe      probeHandlers
	ReadinessProbe     probeHandlers
	PodSecurityContext securityContext
	SecurityContext    securityContext
}

// overridable are the defaults that an override may set too.
type overridable struct {
	Profile string
	Auth    struct {
		Issuer              string
		JWKSURL             string
		OpenPaths           []string
		Allow               []any
		OperatorCredentials bool
	}
	Images struct {
		Proxy           string
		AuthbridgeProxy string
		PullSecrets     []string
	}
}

func (o *overridable) isProxySidecar() bool {
	return o.Profile == names.ProxySidecarProfile
}

type override struct {
	Namespaces []string
	Selector   metav1.LabelSelector
	Profile    string
}

type addonContainer = struct{ Image string }

// probeHandlers records which handlers a probe has.
type probeHandlers = struct {
	Exec      *struct{}
	GRPC      *struct{}
	HTTPGet   *struct{}
	TCPSocket *struct{}
}

// securityContext holds its fields as JSON, which is nil for a field that is not set.
type securityContext = struct {
	RunAsUser    json.RawMessage
	RunAsNonRoot json.RawMessage
}

func readSettings(v *values.Values) (settings, error) {
	merged, err := v.Merged()
	if err != nil {
		return settings{}, err
	}
	encoded, err := json.Marshal(merged)
	if err != nil {
		return settings{}, err
	}
	var decoded settings
	err = json.Unmarshal(encoded, &decoded)
	return decoded, err
}

// mayUseProxySidecar reports whether these settings, or an override on top of them, choose that profile.
func (s *settings) mayUseProxySidecar() bool {
	choosesIt := func(o override) bool { return o.Profile == names.ProxySidecarProfile }
	return s.Defaults.isProxySidecar() || slices.ContainsFunc(s.Defaults.Overrides, choosesIt)
}

// guardDenies reports whether the guard rejects Pods, and does not only warn or audit.
func (s *settings) guardDenies() bool {
	return s.Guard.Enabled && s.Guard.Action == "deny"
}

// mirrorSeverity returns the severity of an image outside the mirror, or "" when the guard does not check.
func (s *settings) mirrorSeverity() finding.Severity {
	checksImages := s.Guard.Enabled && s.Defaults.Mirror.Enforce && s.FeatureGates.GlobalEnabled
	if !checksImages {
		return ""
	}
	if s.guardDenies() {
		return finding.Error
	}
	return finding.Warning
}
