package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func agentWithReplicas(kind, name string, existing int) string {
	body := fmt.Sprintf(`spec: {replicas: 2, template: {metadata: {labels: {%s}}, spec: {containers: [{name: app}]}}},
		status: {replicas: %d}`, agentLabel, existing)
	return object("apps/v1", kind, fmt.Sprintf("namespace: team1, name: %[1]s, uid: %[1]s", name), body)
}

func failedCreateEvent(kind, name string) string {
	body := fmt.Sprintf(`type: Warning, reason: FailedCreate, message: no room, lastTimestamp: "2030-01-01T00:00:00Z",
		involvedObject: {apiVersion: apps/v1, kind: %s, namespace: team1, name: %[2]s, uid: %[2]s}`, kind, name)
	return object("v1", "Event", "namespace: team1, name: "+name, body)
}

func TestBlockedWorkloads(t *testing.T) {
	laterPod := object("v1", "Pod", `namespace: team1, name: moved-on-0, creationTimestamp: "2030-01-01T00:01:00Z",
		labels: {`+agentLabel+`},
		ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: moved-on, controller: true}]`, "")
	reader := fakeCluster{objects: []string{
		agentWithReplicas("StatefulSet", "stuck", 0), failedCreateEvent("StatefulSet", "stuck"),
		agentWithReplicas("StatefulSet", "recovered", 2), failedCreateEvent("StatefulSet", "recovered"),
		agentWithReplicas("StatefulSet", "moved-on", 1), failedCreateEvent("StatefulSet", "moved-on"), laterPod,
		agentWithReplicas("ReplicaSet", "alone", 1), failedCreateEvent("ReplicaSet", "alone"),
	}}.connect(t)

	reader.readAgents(metav1.NamespaceAll)

	var got []string
	for _, blocked := range reader.Blocked {
		got = append(got, fmt.Sprintf("%s lacks %d: %s", blocked.Link, blocked.Missing, blocked.Failure))
	}
	want := []string{
		"ReplicaSet/alone lacks 1: no room",
		"StatefulSet/stuck lacks 2: no room",
		"StatefulSet/moved-on lacks 1: ",
	}
	assert.Equal(t, want, got)
}
