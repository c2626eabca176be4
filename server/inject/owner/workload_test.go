package owner

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

func controlledBy(apiVersion, kind, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:   "p",
		Labels: map[string]string{"pod-template-hash": "abc"},
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: apiVersion, Kind: kind, Name: name, Controller: new(true)},
		},
	}
}

func readOwner(owner metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
	switch owner.Name {
	case "web-abc":
		return &metav1.OwnerReference{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: "web"}, true, nil
	case "driver":
		return &metav1.OwnerReference{APIVersion: "sparkoperator.k8s.io/v1beta2", Kind: "SparkApplication", Name: "pi"}, true, nil
	case "web-abc-x7k2p":
		return &metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-abc"}, true, nil
	case "its-own-owner":
		return &owner, true, nil
	case "alone-abc":
		return nil, true, nil
	case "gone-abc":
		return nil, false, nil
	}
	return nil, false, errors.New("unreadable")
}

func TestFollow(t *testing.T) {
	tests := []struct {
		name        string
		metadata    metav1.ObjectMeta
		wantChain   string
		wantAccount string
	}{
		{name: "a bare Pod", metadata: metav1.ObjectMeta{Name: "bare"}, wantChain: "[Pod/bare]"},
		{name: "a generated name", metadata: metav1.ObjectMeta{GenerateName: "batch-"}, wantChain: "[Pod/batch]"},
		{
			name: "an owner that is no controller",
			metadata: metav1.ObjectMeta{
				Name:            "p",
				OwnerReferences: []metav1.OwnerReference{{Kind: "ConfigMap", Name: "c"}},
			},
			wantChain: "[Pod/p]",
		},
		{
			name:        "a direct controller",
			metadata:    controlledBy("apps/v1", "StatefulSet", "db"),
			wantChain:   "[StatefulSet/db Pod/p]",
			wantAccount: "db",
		},
		{
			name:      "a controller with the default account's name",
			metadata:  controlledBy("apps/v1", "StatefulSet", "default"),
			wantChain: "[StatefulSet/default Pod/p]",
		},
		{
			name:        "a Job of another group is not read",
			metadata:    controlledBy("other.example/v1", "Job", "j"),
			wantChain:   "[Job/j Pod/p]",
			wantAccount: "j",
		},
		{
			name:        "a ReplicaSet with a controller",
			metadata:    controlledBy("apps/v1", "ReplicaSet", "web-abc"),
			wantChain:   "[Rollout/web ReplicaSet/web-abc Pod/p]",
			wantAccount: "web",
		},
		{
			name:        "a ReplicaSet with none",
			metadata:    controlledBy("apps/v1", "ReplicaSet", "alone-abc"),
			wantChain:   "[ReplicaSet/alone-abc Pod/p]",
			wantAccount: "alone-abc",
		},
		{
			name:        "a Pod with a controller",
			metadata:    controlledBy("v1", "Pod", "driver"),
			wantChain:   "[SparkApplication/pi Pod/driver Pod/p]",
			wantAccount: "pi",
		},
		{
			name:        "a Pod of a ReplicaSet",
			metadata:    controlledBy("v1", "Pod", "web-abc-x7k2p"),
			wantChain:   "[Rollout/web ReplicaSet/web-abc Pod/web-abc-x7k2p Pod/p]",
			wantAccount: "web",
		},
		{name: "a Pod that is gone", metadata: controlledBy("v1", "Pod", "gone-abc"), wantChain: "[Pod/gone-abc Pod/p]"},
		{
			name:      "a ReplicaSet that is gone",
			metadata:  controlledBy("apps/v1", "ReplicaSet", "gone-abc"),
			wantChain: "[Deployment/gone ReplicaSet/gone-abc Pod/p]",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			workload, err := Follow(&test.metadata, readOwner)
			require.NoError(t, err)
			assert.Equal(t, test.wantChain, fmt.Sprint(workload.Chain))
			assert.Equal(t, test.wantAccount, AccountName(workload))
		})
	}
}

func TestAnUnreadableOwnerIsAnError(t *testing.T) {
	metadata := controlledBy("batch/v1", "Job", "j")
	_, err := Follow(&metadata, readOwner)
	assert.EqualError(t, err, "unreadable")
}

func TestOwnersInACircleAreAnError(t *testing.T) {
	metadata := controlledBy("v1", "Pod", "its-own-owner")
	_, err := Follow(&metadata, readOwner)
	assert.ErrorContains(t, err, "runs in a circle")
}

func TestTheOldestRuntimeOfTheHighestLinkApplies(t *testing.T) {
	runtime := func(name string, created int64) *v1alpha1.AgentRuntime {
		createdAt := metav1.NewTime(time.Unix(created, 0))
		return &v1alpha1.AgentRuntime{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: createdAt}}
	}
	deployment := Link{Group: "apps", Kind: "Deployment", Name: "web"}
	pod := Link{Kind: "Pod", Name: "p"}
	byTarget := map[Link][]*v1alpha1.AgentRuntime{
		deployment: {runtime("a", 3), runtime("c", 2), runtime("b", 2)},
		pod:        {runtime("of-the-pod", 1)},
	}
	index := func(target Link) []*v1alpha1.AgentRuntime { return byTarget[target] }

	var notices notice.List
	found := FindRuntime(Workload{Chain: []Link{deployment, pod}}, index, &notices)
	assert.Equal(t, "b", found.Name)
	require.Len(t, notices.Warnings, 1)
	assert.Equal(t, codes.DuplicateRuntime, notices.Warnings[0].Code)
}
