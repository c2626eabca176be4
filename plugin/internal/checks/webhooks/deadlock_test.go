package webhooks

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestDeadlock(t *testing.T) {
	Table{
		Check: deadlockCheck,
		Base:  []Option{Server("a", "Deployment", 2)},
		SkippedWithout: []cluster.Source{
			cluster.SourceConfigurations,
			cluster.SourceNamespaces,
			cluster.SourceServices,
			cluster.SourceBackends,
		},
		Cases: []Case{
			{Name: "its own namespace is excluded", Given: []Option{Mutating("a", excludes("a"))}},
			{
				Name:  "its own Pods are excluded",
				Given: []Option{Mutating("a", OptOut("objectSelector", "app", "server"))},
			},
			{Name: "it fails open", Given: []Option{Mutating("a", FailsOpen)}},
			{Name: "it does not cover Pods", Given: []Option{Mutating("a", Rule("", "secrets"))}},
			{
				Name:  "its Service has no selector",
				Given: []Option{Mutating("b"), Service("b", "ports: [{port: 443}]")},
			},
			{
				Name: "one webhook depends on another",
				Given: []Option{
					Mutating("a", excludes("a")),
					Mutating("b", excludes("a, b")),
					Server("b", "Deployment", 2),
				},
			},
			{
				Name:  "it blocks its own Pods",
				Given: []Option{Mutating("a")},
				Want: []Expected{{
					Code:     codes.SelfDeadlock,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "its own Pods in a (CREATE pods), so once they are all down none can start",
					Fix:      "exclude a and kube-system in its namespaceSelector",
				}},
			},
			{
				Name:  "it blocks whatever its Service selects",
				Given: []Option{Mutating("b"), Service("b", "selector: {app: server}")},
				Want: []Expected{{
					Code:     codes.SelfDeadlock,
					Severity: finding.Error,
					Object:   HookB,
					Message:  "its own Pods in b",
					Fix:      "exclude b",
				}},
			},
			{
				Name:  "it may block its own Pods",
				Given: []Option{Offline, Mutating("a", OptOut("namespaceSelector", "skip", "all"))},
				Want: []Expected{{
					Code:     codes.SelfDeadlock,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "unless they are excluded by its namespaceSelector skip notin (all)",
					Fix:      "exclude a",
				}},
			},
			{
				Name:  "its Pods are unknown",
				Given: []Option{Offline, Mutating("b", OptOut("objectSelector", "app", "server"))},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   HookB,
					Message:  "depends on its objectSelector app notin (server)",
					Fix:      "audit it together with",
				}},
			},
			{
				Name: "two webhooks block each other",
				Given: []Option{
					Mutating("a", excludes("a")),
					Mutating("b", excludes("b")),
					Server("b", "Deployment", 2),
				},
				Want: []Expected{
					{
						Code:     codes.MutualDeadlock,
						Severity: finding.Error,
						Object:   HookA,
						Message:  "the Pods of b/hook, which in turn must admit its own Pods",
						Fix:      "exclude b",
					},
					{
						Code:     codes.MutualDeadlock,
						Severity: finding.Error,
						Object:   HookB,
						Message:  "the Pods of a/hook",
						Fix:      "exclude a",
					},
				},
			},
			{
				Name: "three webhooks block each other in a ring",
				Given: []Option{
					Mutating("a", excludes("a, c")),
					Mutating("b", excludes("b, a")),
					Mutating("c", excludes("c, b")),
					Server("b", "Deployment", 2),
					Server("c", "Deployment", 2),
				},
				Want: []Expected{
					{
						Code:     codes.MutualDeadlock,
						Severity: finding.Error,
						Object:   HookA,
						Message:  "the Pods of b/hook",
						Fix:      "exclude b",
					},
					{
						Code:     codes.MutualDeadlock,
						Severity: finding.Error,
						Object:   HookB,
						Message:  "the Pods of c/hook",
						Fix:      "exclude c",
					},
					{
						Code:     codes.MutualDeadlock,
						Severity: finding.Error,
						Object:   "MutatingWebhookConfiguration c/hook",
						Message:  "the Pods of a/hook",
						Fix:      "exclude a",
					},
				},
			},
		},
	}.Run(t)
}

// TestAWebhookThatBlocksItsOwnRestart in ci/e2e shows the outages of a Deployment's restart on a real node.
func TestWhichRequestsDeadlockAWebhook(t *testing.T) {
	const (
		restart = "none can start to take calls"
		rollout = "nobody can repair"
	)
	editPod := func(change func(*corev1.PodSpec)) Option {
		return Edit(func(s *cluster.Snapshot) { change(&s.Webhooks[0].Backend.Workloads[0].Pod.Spec) })
	}
	recreates := Edit(func(s *cluster.Snapshot) {
		spec := s.Webhooks[0].Backend.Workloads[0].Object.Field("spec").(map[string]any)
		spec["strategy"] = map[string]any{"type": "Recreate"}
	})
	ownScheduler := editPod(func(spec *corev1.PodSpec) { spec.SchedulerName = "own" })
	withoutToken := editPod(func(spec *corev1.PodSpec) { spec.AutomountServiceAccountToken = new(false) })
	accountWithoutToken := Object(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: a},
		automountServiceAccountToken: false}`)
	notOwnPods := OptOut("objectSelector", "app", "server")

	tests := []struct {
		name    string
		request string
		// kind is Deployment unless it is set.
		kind     string
		override string
		given    Option
		// want is part of the message, or empty if there is no deadlock.
		want      string
		isWarning bool
	}{
		{request: "CREATE pods/binding", want: restart},
		{name: "a Binding lacks the Pod's labels", request: "CREATE pods/binding", override: notOwnPods, want: restart},
		{name: "a Binding cannot opt in", request: "CREATE pods/binding", override: OptIn("objectSelector", "x")},
		{name: "in other namespaces", request: "CREATE pods/binding", override: excludes("a")},
		{request: "CREATE bindings"},
		{name: "another scheduler", request: "CREATE bindings", given: ownScheduler, want: "their scheduler own", isWarning: true},
		{request: "CREATE serviceaccounts/token", want: restart},
		{name: "the Pod mounts none", request: "CREATE serviceaccounts/token", given: withoutToken},
		{name: "the account mounts none", request: "CREATE serviceaccounts/token", given: accountWithoutToken},
		{request: "UPDATE pods/status", want: restart},
		{name: "of other Pods", request: "UPDATE pods/status", override: notOwnPods},
		{request: "UPDATE endpointslices", want: restart},
		{request: "UPDATE endpoints"},
		{name: "on 1.33", request: "UPDATE endpoints", given: ServerVersion("v1.33.0"), want: "routed by Endpoints", isWarning: true},
		{request: "UPDATE resourcequotas/status", want: "if their namespace has a ResourceQuota", isWarning: true},
		{request: "UPDATE pods"},
		{request: "CREATE events"},
		{request: "DELETE pods"},
		{request: "DELETE pods", kind: "StatefulSet", want: restart},
		{request: "DELETE pods", kind: "DaemonSet", want: rollout},
		{name: "with Recreate", request: "DELETE pods", given: recreates, want: rollout},
		{request: "CREATE replicasets", want: rollout},
		{name: "a ReplicaSet has the Pod's labels", request: "CREATE replicasets", override: notOwnPods},
		{request: "UPDATE replicasets/status"},
		{name: "with Recreate", request: "UPDATE replicasets/status", given: recreates, want: rollout},
		{request: "UPDATE deployments/status"},
		{request: "CREATE controllerrevisions", kind: "StatefulSet", want: rollout},
	}
	for _, test := range tests {
		kind := cmp.Or(test.kind, "Deployment")
		c := Case{
			Name: strings.Join([]string{test.request, kind, test.name}, " "),
			Given: []Option{
				Server("a", kind, 2),
				Mutating("a", ruleFor(test.request), cmp.Or(test.override, "timeoutSeconds: 10")),
			},
		}
		if test.given != nil {
			c.Given = append(c.Given, test.given)
		}
		if test.want != "" {
			want := Expected{Code: codes.SelfDeadlock, Severity: finding.Error, Object: HookA, Message: test.want, Fix: "exclude a"}
			if test.isWarning {
				want.Severity = finding.Warning
			}
			c.Want = []Expected{want}
		}
		RunCases(t, deadlockCheck, c)
	}
}

func TestWebhooksDeadlockEachOtherThroughDifferentRequests(t *testing.T) {
	RunCases(t, deadlockCheck, Case{
		Given: []Option{
			Mutating("a", ruleFor("CREATE pods/binding"), excludes("a")),
			Mutating("b", ruleFor("UPDATE pods/status"), excludes("b")),
			Server("a", "Deployment", 2),
			Server("b", "Deployment", 2),
		},
		Want: []Expected{
			{Code: codes.MutualDeadlock, Severity: finding.Error, Object: HookA, Message: "the Pods of b/hook", Fix: "exclude b"},
			{Code: codes.MutualDeadlock, Severity: finding.Error, Object: HookB, Message: "the Pods of a/hook", Fix: "exclude a"},
		},
	})
}

// ruleFor is an override for mutating that covers one request, such as "CREATE pods/binding", in any API group.
func ruleFor(request string) string {
	operation, resource, _ := strings.Cut(request, " ")
	return fmt.Sprintf(`rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [%q], resources: [%q]}]`, operation, resource)
}

// excludes is an override for mutating that leaves out namespaces by name.
func excludes(namespaces string) string {
	return OptOut("namespaceSelector", corev1.LabelMetadataName, namespaces)
}
