package checktest

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
)

const (
	IssuerConfig      = "auth: {issuer: 'https://issuer.example'}"
	PortCaptureConfig = IssuerConfig + ", proxy: {capture: port}"
	// ProxySidecarConfig has no issuer, so agents need their namespace's ConfigMap.
	ProxySidecarConfig = "profile: proxy-sidecar"
	RossoctlConfig     = "rossoctl: {enabled: true}"

	KagentiSelector  = "objectSelector: {matchExpressions: [{key: kagenti.io/type, operator: In, values: [agent]}]}"
	RossoctlSelector = "objectSelector: {matchExpressions: [{key: rossoctl.io/type, operator: In, values: [agent]}]}"
)

// Configured sets the server's config.yaml to the fields, which are YAML.
func Configured(fields ...string) Option {
	return ServerConfig("{"+strings.Join(fields, ", ")+"}", "{}")
}

// WithoutConfigMaps leaves the agents' namespace empty.
var WithoutConfigMaps = Edit(func(s *cluster.Snapshot) { clear(s.ConfigMaps) })

// ServingAgent adds Deployment team1/weather, which has the labels and declares a port named http.
func ServingAgent(podLabels, annotations string) Option {
	return Object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: weather, namespace: team1},
		spec: {template: {metadata: {labels: {app: weather, %s}, annotations: {%s}}, spec: {serviceAccountName: agent,
		containers: [{name: app, image: app, ports: [{name: http, containerPort: 8000}]}]}}}}`, podLabels, annotations)
}

var (
	KagentiAgent  = ServingAgent("kagenti.io/type: agent", "")
	RossoctlAgent = ServingAgent("rossoctl.io/type: agent", "")

	RossoctlRuntime = Object(`{apiVersion: agent.rossoctl.dev/v1alpha1, kind: AgentRuntime,
		metadata: {name: r, namespace: team1, creationTimestamp: "2025-01-01T00:00:00Z"}, spec: {%s}}`, TargetsWeather)
)

// InstalledWithRossoctl adds a release with both of its webhooks, which require their namespace labels
// and have the shared fields.
func InstalledWithRossoctl(shared string) Option {
	webhook := func(name, objectSelector, namespaceLabel string) string {
		return fmt.Sprintf(`{name: %s, admissionReviewVersions: [v1], sideEffects: None, %s, %s, %s, %s
			clientConfig: {service: {name: server, namespace: kagenti, path: /mutate-workloads-authbridge}}}`,
			name, Rule("", "pods"), objectSelector, OptIn("namespaceSelector", namespaceLabel), shared)
	}
	return func(f *Fixture) {
		Object(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
			metadata: {name: kagenti}, webhooks: [%s, %s]}`,
			webhook(cluster.InjectorName, KagentiSelector, "kagenti-enabled"),
			webhook(cluster.RossoctlInjectorName, RossoctlSelector, "rossoctl-enabled"))(f)
		Edit(addInstall)(f)
		Configured(RossoctlConfig, IssuerConfig)(f)
	}
}

var RossoctlNamespace = Namespace(AgentNamespace, `rossoctl-enabled: "true"`)

// PodAdmittedUnder gives the first agent a Pod that was admitted under that configuration.
func PodAdmittedUnder(config string) Option {
	return func(f *Fixture) {
		Edit(func(s *cluster.Snapshot) {
			workload := s.Workloads[0]
			pod := workload.Pod.DeepCopy()
			pod.Name = "weather-1"
			pod.OwnerReferences = append(pod.OwnerReferences, *workload.Chain().Controller)
			earlier := *s
			earlier.Config, earlier.Gates = ParseConfig(f.T, "{"+config+"}", "{}")
			s.Pods = []*corev1.Pod{Injected(f.T, &earlier, pod)}
		})(f)
	}
}

var GuardedAgent = AgentDeployment(AgentSpec{Annotations: RequiresAuth})

var NoDryRuns = Edit(func(s *cluster.Snapshot) { s.DryRuns = cluster.DryRuns{} })

// Blocked makes every agent lack Pods, with that report from its controller.
func Blocked(missing int, failure string) Option {
	return Edit(func(s *cluster.Snapshot) {
		for _, workload := range s.Workloads {
			s.Blocked = append(s.Blocked, cluster.BlockedWorkload{Workload: workload, Missing: missing, Failure: failure})
		}
	})
}

// OwnDryRuns gives every agent a dry run that fails with the message, or that is injected if that is empty.
func OwnDryRuns(message string) Option {
	return func(f *Fixture) {
		Edit(func(s *cluster.Snapshot) {
			for _, workload := range s.Workloads {
				admission, err := agents.New(s, "").AdmitWorkload(workload)
				require.NoError(f.T, err)
				dryRun := &cluster.DryRun{
					Namespace: workload.Namespace,
					Workload:  workload,
					Sent:      workload.Pod,
				}
				if message == "" {
					_, dryRun.Admitted, err = admission.Admitted()
					require.NoError(f.T, err)
				} else {
					dryRun.Err = apierrors.NewBadRequest(message)
				}
				s.AgentDryRuns = append(s.AgentDryRuns, dryRun)
			}
		})(f)
	}
}

const News = "Deployment team1/news"

func ServerVersion(gitVersion string) Option {
	return Edit(func(s *cluster.Snapshot) { s.ServerVersion = gitVersion })
}

const (
	RequiresAuth = `kagenti.io/require-auth: "true"`
	WithRules    = TargetsWeather + ", auth: {inbound: {allow: [{serviceAccounts: [team1/planner]}]}}"
)

// Counted sets the counters of every webhook named "hook", before the dry runs and after them.
func Counted(before, after cluster.CallCounts) Option {
	return Edit(func(s *cluster.Snapshot) {
		s.Counters = &cluster.Counters{
			Started: Now.Add(-24 * time.Hour),
			Before:  map[string]cluster.CallCounts{"admit/hook": before},
			After:   map[string]cluster.CallCounts{"admit/hook": after},
		}
	})
}
