package checks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestReplicas(t *testing.T) {
	scaledToZero := editInstall(func(install *cluster.Install) { install.Deployment.Spec.Replicas = new(int32(0)) })

	checkTable{
		check:          replicasCheck,
		base:           []option{installed()},
		skippedWithout: []cluster.Source{cluster.SourceInstalls},
		cases: []checkCase{
			{name: "all are ready"},
			{name: "not installed", given: []option{notInstalled}, omitted: true},
			{
				name:    "the server runs at a URL",
				given:   []option{installed(`clientConfig: {url: "https://hook.example"}`)},
				omitted: true,
			},
			{name: "no webhook and no replicas", given: []option{withoutWebhook, scaledToZero}, omitted: true},
			{
				name:  "no Deployment",
				given: []option{withoutDeployment},
				want: []expected{{
					code:     codes.ReplicasDown,
					severity: finding.Error,
					object:   ourRelease,
					message:  "it has no Deployment",
					fix:      "sync the chart again",
				}},
			},
			{
				name:  "scaled to zero",
				given: []option{scaledToZero, deploymentStatus("")},
				want: []expected{{
					code:     codes.ReplicasDown,
					severity: finding.Error,
					object:   "Deployment kagenti/server",
					message:  "0 of 0 replicas are ready: it is scaled to zero",
					fix:      "kubectl -n kagenti scale deployment/server --replicas=2",
				}},
			},
			{
				name: "Pods cannot be created",
				given: []option{
					deploymentStatus(`conditions: [{type: ReplicaFailure, status: "True", message: over quota}]`),
				},
				want: []expected{{
					code:     codes.ReplicasDown,
					severity: finding.Error,
					object:   "Deployment kagenti/server",
					message:  "0 of 2 replicas are ready: over quota",
					fix:      "remove what stops its Pods",
				}},
			},
			{
				name: "one is not ready",
				given: []option{
					deploymentStatus("readyReplicas: 1"),
					serverPod(podWith("ready: true")),
					serverPod(podWith("ready: false")),
				},
				want: []expected{{
					code:     codes.ReplicasDown,
					severity: finding.Warning,
					object:   "Deployment kagenti/server",
					message:  "1 of 2 replicas are ready: Pod p is running but not ready",
					fix:      "kubectl -n kagenti logs p",
				}},
			},
			{
				name: "an unfinished rollout, with a Pod that is terminating",
				given: []option{
					deploymentStatus("readyReplicas: 2, updatedReplicas: 1"),
					serverPod(`metadata: {deletionTimestamp: "2030-01-01T00:00:00Z"}`),
				},
				want: []expected{{
					code:     codes.ReplicasDown,
					severity: finding.Warning,
					object:   "Deployment kagenti/server",
					message:  "its rollout has not finished: no Pod's status gives the cause",
					fix:      "kubectl -n kagenti describe deployment server",
				}},
			},
		},
	}.run(t)
}

func deploymentStatus(status string) option {
	return func(f *fixture) {
		var decoded appsv1.DeploymentStatus
		require.NoError(f.t, yaml.Unmarshal([]byte("{"+status+"}"), &decoded))
		editInstall(func(install *cluster.Install) { install.Deployment.Status = decoded })(f)
	}
}

func serverPod(content string) option {
	return func(f *fixture) {
		pod := decodeServerPod(f.t, content)
		editInstall(func(install *cluster.Install) { install.Pods = append(install.Pods, pod) })(f)
	}
}

func decodeServerPod(t *testing.T, content string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "kagenti", Name: "p"}}
	require.NoError(t, yaml.Unmarshal([]byte("{"+content+"}"), pod))
	return pod
}

// podWith returns the YAML of a scheduled Pod whose container has that status.
func podWith(containerStatus string) string {
	return "spec: {nodeName: node}, status: {containerStatuses: [{" + containerStatus + "}]}"
}

func TestDiagnosePod(t *testing.T) {
	tests := []struct {
		name      string
		pod       string
		wantCause string
		wantFix   string
	}{
		{
			name:      "unschedulable",
			pod:       "status: {conditions: [{type: PodScheduled, message: too little memory}]}",
			wantCause: "has no node: too little memory",
			wantFix:   "add a node that fits it",
		},
		{
			name:      "not started",
			pod:       "spec: {nodeName: node}",
			wantCause: "has not started",
			wantFix:   "kubectl -n kagenti describe pod p",
		},
		{
			name:      "no image",
			pod:       podWith("image: server, state: {waiting: {reason: ImagePullBackOff}}"),
			wantCause: "cannot pull server (ImagePullBackOff)",
			wantFix:   "set image.repository",
		},
		{
			name:      "out of memory",
			pod:       podWith("lastState: {terminated: {reason: OOMKilled}}"),
			wantCause: "ran out of memory",
			wantFix:   "raise resources.limits.memory",
		},
		{
			name:      "crashed",
			pod:       podWith(`state: {terminated: {exitCode: 2, message: "starting\nbad flag\n"}}`),
			wantCause: "exited with 2: bad flag",
			wantFix:   "that last line of its log",
		},
		{
			name:      "waiting",
			pod:       podWith("state: {waiting: {reason: ContainerCreating}}"),
			wantCause: "is in ContainerCreating",
			wantFix:   "kubectl -n kagenti describe pod p",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			cause, fix := diagnosePod(decodeServerPod(t, test.pod))
			assert.Equal(t, test.wantCause, cause)
			assert.Contains(t, finding.Finding{}.WithRemedy(fix).Fix, test.wantFix)
		})
	}
}
