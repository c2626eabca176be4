package install

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestReplicas(t *testing.T) {
	scaledToZero := EditInstall(func(install *cluster.Install) { install.Deployment.Spec.Replicas = new(int32(0)) })

	Table{
		Check:          replicasCheck,
		Base:           []Option{Installed()},
		SkippedWithout: []cluster.Source{cluster.SourceInstalls},
		Cases: []Case{
			{Name: "all are ready"},
			{Name: "not installed", Given: []Option{NotInstalled}, Omitted: true},
			{
				Name:    "the server runs at a URL",
				Given:   []Option{Installed(`clientConfig: {url: "https://hook.example"}`)},
				Omitted: true,
			},
			{Name: "no webhook and no replicas", Given: []Option{WithoutWebhook, scaledToZero}, Omitted: true},
			{
				Name:  "no Deployment",
				Given: []Option{WithoutDeployment},
				Want: []Expected{{
					Code:     codes.ReplicasDown,
					Severity: finding.Error,
					Object:   OurRelease,
					Message:  "it has no Deployment",
					Fix:      "sync the chart again",
				}},
			},
			{
				Name:  "scaled to zero",
				Given: []Option{scaledToZero, deploymentStatus("")},
				Want: []Expected{{
					Code:     codes.ReplicasDown,
					Severity: finding.Error,
					Object:   "Deployment kagenti/server",
					Message:  "0 of 0 replicas are ready: it is scaled to zero",
					Fix:      "kubectl -n kagenti scale deployment/server --replicas=2",
				}},
			},
			{
				Name: "Pods cannot be created",
				Given: []Option{
					deploymentStatus(`conditions: [{type: ReplicaFailure, status: "True", message: over quota}]`),
				},
				Want: []Expected{{
					Code:     codes.ReplicasDown,
					Severity: finding.Error,
					Object:   "Deployment kagenti/server",
					Message:  "0 of 2 replicas are ready: over quota",
					Fix:      "remove what stops its Pods",
				}},
			},
			{
				Name: "one is not ready",
				Given: []Option{
					deploymentStatus("readyReplicas: 1"),
					serverPod(podWith("ready: true")),
					serverPod(podWith("ready: false")),
				},
				Want: []Expected{{
					Code:     codes.ReplicasDown,
					Severity: finding.Warning,
					Object:   "Deployment kagenti/server",
					Message:  "1 of 2 replicas are ready: Pod p is running but not ready",
					Fix:      "kubectl -n kagenti logs p",
				}},
			},
			{
				Name: "an unfinished rollout, with a Pod that is terminating",
				Given: []Option{
					deploymentStatus("readyReplicas: 2, updatedReplicas: 1"),
					serverPod(`metadata: {deletionTimestamp: "2030-01-01T00:00:00Z"}`),
				},
				Want: []Expected{{
					Code:     codes.ReplicasDown,
					Severity: finding.Warning,
					Object:   "Deployment kagenti/server",
					Message:  "its rollout has not finished: no Pod's status gives the cause",
					Fix:      "kubectl -n kagenti describe deployment server",
				}},
			},
		},
	}.Run(t)
}

func deploymentStatus(status string) Option {
	return func(f *Fixture) {
		var decoded appsv1.DeploymentStatus
		require.NoError(f.T, yaml.Unmarshal([]byte("{"+status+"}"), &decoded))
		EditInstall(func(install *cluster.Install) { install.Deployment.Status = decoded })(f)
	}
}

func serverPod(content string) Option {
	return func(f *Fixture) {
		pod := decodeServerPod(f.T, content)
		EditInstall(func(install *cluster.Install) { install.Pods = append(install.Pods, pod) })(f)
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
