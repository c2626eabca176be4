package inject_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

func TestWorkloadChain(t *testing.T) {
	ownedBy := func(apiVersion, kind, name string) string {
		return fmt.Sprintf("name: p, labels: {pod-template-hash: abc}, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, controller: true}]", apiVersion, kind, name)
	}
	read := func(owner metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
		switch owner.Name {
		case "web-abc":
			return &metav1.OwnerReference{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: "web"}, true, nil
		case "alone-abc":
			return nil, true, nil
		case "gone-abc":
			return nil, false, nil
		}
		return nil, false, errors.New("unreadable")
	}
	for metadata, want := range map[string]string{
		"name: bare":           "[Pod/bare]",
		"generateName: batch-": "[Pod/batch]",
		"name: p, ownerReferences: [{kind: ConfigMap, name: c}]": "[Pod/p]",
		ownedBy("apps/v1", "StatefulSet", "db"):                  "[StatefulSet/db Pod/p]",
		ownedBy("other.example/v1", "Job", "j"):                  "[Job/j Pod/p]",
		ownedBy("apps/v1", "ReplicaSet", "web-abc"):              "[Rollout/web ReplicaSet/web-abc Pod/p]",
		ownedBy("apps/v1", "ReplicaSet", "alone-abc"):            "[ReplicaSet/alone-abc Pod/p]",
		ownedBy("apps/v1", "ReplicaSet", "gone-abc"):             "[Deployment/gone ReplicaSet/gone-abc Pod/p]",
		ownedBy("batch/v1", "Job", "j"):                          "unreadable",
	} {
		pod, err := inject.DecodePod(toJSON(t, "metadata: {"+metadata+"}"))
		require.NoError(t, err)
		workload, err := pod.Workload(read)
		got := fmt.Sprint(workload.Chain)
		if err != nil {
			got = err.Error()
		}
		assert.Equal(t, want, got)
	}
}
