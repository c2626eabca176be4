package agents_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

func TestRestart(t *testing.T) {
	const deletePods = "delete those Pods, so that their controller replaces them: kubectl -n team1 delete pod a-1 a-2"
	tests := []struct {
		group string
		kind  string
		want  string
	}{
		{group: "apps", kind: "Deployment", want: "restart it: kubectl -n team1 rollout restart deployment/a"},
		{group: "apps", kind: "ReplicaSet", want: deletePods},
		{group: "batch", kind: "Job", want: deletePods},
		{kind: "Pod", want: "delete the Pod and create it again from its manifest"},
	}
	for _, test := range tests {
		t.Run(test.kind, func(t *testing.T) {
			workload := workloads.Key{Namespace: "team1", Link: owner.Link{Group: test.group, Kind: test.kind, Name: "a"}}
			remedy := agents.RestartFix(workload, []string{"a-1", "a-2"})
			assert.Equal(t, test.want, finding.Finding{}.WithRemedy(remedy).Fix)
		})
	}
}

func TestRestartFixQuotesTheNameOfAnOwner(t *testing.T) {
	owner := workloads.Key{Namespace: "team", Link: owner.Link{Group: "apps", Kind: "StatefulSet", Name: "web;echo $(id)"}}
	assert.Equal(t, "kubectl -n team rollout restart 'statefulset/web;echo $(id)'", agents.RestartFix(owner, nil).Command)
}
