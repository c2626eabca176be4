package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReadBackends(t *testing.T) {
	deployment := object("apps/v1", "Deployment", "namespace: hooks, name: server", template("app: server"))
	serverPod := object("v1", "Pod", "namespace: hooks, name: bare, labels: {app: server}", "")
	otherPod := object("v1", "Pod", "namespace: hooks, name: other", "")
	ports := map[string]int32{"https": 9443}

	tests := []struct {
		name          string
		objects       []string
		wantService   bool
		wantWorkloads []string
		wantReady     []Endpoint
	}{
		{name: "no Service", objects: []string{deployment}},
		{
			name:          "a Deployment stands for its Pods",
			objects:       []string{serverService, deployment, serverPod},
			wantService:   true,
			wantWorkloads: []string{"Deployment/server"},
		},
		{
			name:          "Pods are read if there is no workload",
			objects:       []string{serverService, serverPod, otherPod},
			wantService:   true,
			wantWorkloads: []string{"Pod/bare"},
		},
		{
			name: "each ready endpoint counts once",
			objects: []string{
				serverService,
				endpointSlice("{targetRef: {kind: Pod, name: dual-stack}}, {addresses: [192.0.2.1]}"),
				endpointSlice("{targetRef: {kind: Pod, name: dual-stack}}"),
				endpointSlice("{targetRef: {kind: Pod, name: starting}, conditions: {ready: false}}"),
			},
			wantService: true,
			wantReady:   []Endpoint{{Pod: "dual-stack", Ports: ports}, {Ports: ports}},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			objects := append([]string{webhookConfiguration("name: a", viaService)}, test.objects...)
			reader := fakeCluster{objects: objects}.connect(t)
			reader.readBackends()

			backend := reader.Webhooks[0].Backend
			assert.Empty(t, reader.Unread)
			assert.Equal(t, test.wantService, backend.Service != nil)
			assert.Equal(t, test.wantWorkloads, namesOf(backend.Workloads))
			assert.Equal(t, test.wantReady, backend.Ready)
		})
	}
}
