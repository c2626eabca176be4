package integration

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// status runs helm kagenti status in the agents' namespace.
func (r *release) status(t require.TestingT, args ...string) (testenv.FleetStatus, testenv.Output) {
	status, output, err := r.Status(context.Background(), append([]string{"-n", r.name}, args...)...)
	require.NoError(t, err)
	return status, output
}

// agentWith returns a Deployment of an agent that has those labels in place of the usual ones, and declares port 8000.
func agentWith(name, labels, annotations string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s, %[2]s}, annotations: {%[3]s}}
    spec: {containers: [{name: app, image: app, ports: [{containerPort: 8000}]}]}
`, name, labels, annotations)
}

func TestStatusListsEveryWayToBeUnprotected(t *testing.T) {
	r := healthy(t, `
featureGates: {injectTools: false}
defaults:
  overrides:
    - {name: upstream, namespaces: [kagenti-webhook], selector: {matchLabels: {app: upstream}}, profile: proxy-sidecar}
`)
	r.apply(agentWith("opted-out", agentLabel+", kagenti.io/inject: disabled", "") +
		agentWith("no-proxy", agentLabel+`, kagenti.io/envoy-proxy-inject: "false"`, "") +
		agentWith("port-excluded", agentLabel, `kagenti.io/inbound-ports-exclude: "8000"`) +
		agentWith("bypass-all", agentLabel, `kagenti.io/inbound-bypass-paths: "/"`) +
		agentWith("paths-open", agentLabel, `kagenti.io/inbound-bypass-paths: "/hooks/*"`) +
		agentWith("upstream", agentLabel, "") +
		agentWith("port-capture", agentLabel, "kagenti.io/capture: port") +
		agentWith("tool", "kagenti.io/type: tool", ""))
	r.pods("app", 9)
	want := map[string]string{
		"weather-agent": "full",
		"opted-out":     "none opted-out",
		"no-proxy":      "none no-proxy",
		"port-excluded": "partial port-excluded",
		"bypass-all":    "partial bypass-all",
		"paths-open":    "partial paths-open",
		"upstream":      "partial dotted-paths-open keys-never-refreshed",
		"port-capture":  "partial port-capture-unproved",
		"tool":          "none tools-disabled",
	}

	status, output := r.status(t)
	assert.Equal(t, want, status.Protections())
	assert.Empty(t, status.Changes())
	assert.Zero(t, output.ExitCode)

	r.subtest("--require", func(t *testing.T) {
		for args, wantExitCode := range map[string]int{
			"--require=partial":                              1,
			"--require=partial -l app=bypass-all":            0,
			"--require=full -l app=bypass-all":               1,
			"--require=full -l app=weather-agent":            0,
			"--require=full -l app=tool":                     1,
			"--require=partial -l app=weather-agent --probe": 1,
		} {
			_, output := r.status(t, strings.Fields(args)...)
			assert.Equal(t, wantExitCode, output.ExitCode, args)
		}
	})
	r.subtest("explain agrees", func(t *testing.T) {
		output := r.Run(t.Context(), r.helm, "kagenti", "explain", "deployment/port-excluded", "-n", r.name)
		assert.Regexp(t, `protection +partial: port-excluded \(8000\)`, output.Stdout)
	})
	r.subtest("an app team sees the grades, and not what is outdated", func(t *testing.T) {
		r.kubectl("create", "rolebinding", "view", "--clusterrole=view", "--user=viewer")
		r.awaitPermission("viewer", "list agentruntimes")
		status, _ := r.status(t, "--kube-as-user=viewer")
		// This user cannot read the feature gates, which are why the tool has no proxy.
		wantForViewer := maps.Clone(want)
		wantForViewer["tool"] = "none pods-not-injected"
		assert.Equal(t, wantForViewer, status.Protections())
		assert.Nil(t, status.Workloads[0].Outdated)
	})
	r.subtest("a user who cannot list the agents gets no table", func(t *testing.T) {
		output := r.Run(t.Context(), r.helm, "kagenti", "status", "-A", "--kube-as-user=nobody")
		assert.Equal(t, 2, output.ExitCode)
		assert.Empty(t, output.Stdout)
	})
}

// The API server's defaults and its token mount are in every stored Pod, and must not pass for changes.
func TestOutdatedMeansThatTheSpecWouldDifferByVersion(t *testing.T) {
	const withAddon = `
defaults:
  addons:
    - name: logs
      selector: {}
      sidecars: [{name: logs, image: "logs:1", readinessProbe: {exec: {command: [ready]}}}]
      volumes: [{name: logs, configMap: {name: logs}}]
      volumeMounts: [{name: logs, mountPath: /logs}]
`
	r := healthy(t, withAddon)
	before := statusOf(t, r.admit(agentPod())).Revision

	r.mustUpgrade(withAddon + "  mirror: {rules: [{from: unused.example, to: mirror.example}]}")
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.NotEqual(t, before, statusOf(t, pod).Revision)
	})
	status, _ := r.status(t)
	assert.Empty(t, status.Changes())

	r.mustUpgrade(withAddon + "  resources: {redirectInit: {limits: {cpu: 1}}}")
	status, _ = r.status(t)
	assert.Equal(t, []string{"proxy-init cpu limit: 200m -> 1"}, status.Changes()[r.name+"/weather-agent"])

	pod := r.pods("app=weather-agent", 1)[0]
	output := r.Run(t.Context(), r.helm, "kagenti", "explain", "pod/"+pod.Name, "-n", r.name)
	assert.Regexp(t, `proxy-init cpu limit +the Pod itself +200m`, output.Stdout)
}

func TestEveryPartFollowsAnOverrideByVersion(t *testing.T) {
	values := `
defaults:
  overrides:
    - name: canary
      namespaces: [kagenti-webhook]
      selector: {matchLabels: {track: canary}}
      images: {proxy: "registry.example/proxy:1.2.3"}
      resources: {authbridgeProxy: {limits: {cpu: null}}}
`
	// The guard needs Kubernetes 1.30.
	if !before130(t) {
		values += "guard: {enabled: true}\n"
	}
	r := healthy(t, values)
	canary := agentWith("canary", agentLabel+", track: canary", "")
	r.apply(canary)

	pod := r.pods("app=canary", 1)[0]
	proxy := pod.Spec.InitContainers[1]
	assert.Equal(t, "registry.example/proxy:1.2.3", proxy.Image)
	assert.NotContains(t, proxy.Resources.Limits, corev1.ResourceCPU)
	assert.Contains(t, pod.Annotations["kagenti.io/injection-status"], `"overrides":["canary"]`)
	assert.NotEqual(t, proxy.Image, r.admit(agentPod()).Spec.InitContainers[1].Image, "an agent that is not selected")

	valuesFile := tempFile(t, values)
	for command, want := range map[string]string{
		"validate -f " + valuesFile:                            "0 errors, 0 warnings",
		"images -f " + valuesFile:                              "registry.example/proxy:1.2.3",
		"preview -f " + valuesFile + " " + tempFile(t, canary): "overrides: canary",
		"explain deployment/canary":                            "override canary",
		"status":                                               "Outdated Pods: 0 of 2",
	} {
		output := r.Run(t.Context(), r.helm, append([]string{"kagenti", "-n", r.name}, strings.Fields(command)...)...)
		require.NoError(t, output.Err)
		assert.Contains(t, output.Stdout, want)
	}
}
