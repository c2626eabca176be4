package agents_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

func newEngine(t *testing.T, config string, documents ...string) *agents.Fleet {
	t.Helper()
	s := agentstest.Files(t, documents...)
	agentstest.Configure(t, s, config, "")
	return agents.New(s, "")
}

func TestEngineFollowsAPodToItsAgentRuntime(t *testing.T) {
	engine := newEngine(t, "", `
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: settings}
spec: {type: agent, targetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
`, `
apiVersion: v1
kind: Pod
metadata:
  name: a-1-x
  labels: {kagenti.io/type: agent}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: a-1, controller: true}]
spec: {containers: [{name: app, image: app}]}`)
	replicaSet := workloads.Key{Namespace: "team1", Link: owner.Link{Group: "apps", Kind: "ReplicaSet", Name: "a-1"}}
	engine.Owners[replicaSet] = &metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "a"}
	pod := engine.Workloads[0]

	asWorkload, err := engine.AdmitWorkload(pod)
	require.NoError(t, err)
	asPod, err := engine.AdmitPod(pod.Pod)
	require.NoError(t, err)

	assert.Len(t, engine.Runtimes, 1)
	for _, admission := range []agents.Admission{asWorkload, asPod} {
		assert.Equal(t, inject.Injected, admission.Outcome)
		assert.Equal(t, "Deployment/a", admission.Request.Workload.Top().String())
		assert.Equal(t, "settings", admission.Status.AgentRuntime)
	}
}

func TestEngineUsesOnlyTheWorkloadsOwnServiceAccount(t *testing.T) {
	tests := []struct {
		name        string
		existing    *metav1.ObjectMeta
		wantAccount string
		wantTaken   bool
	}{
		{name: "none exists", wantAccount: "a"},
		{
			name:        "the webhook made it",
			existing:    &metav1.ObjectMeta{Labels: map[string]string{names.AccountLabel: names.AccountLabelValue}},
			wantAccount: "a",
		},
		{name: "someone else made it", existing: &metav1.ObjectMeta{}, wantTaken: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			engine := newEngine(t, "profile: proxy-sidecar, auth: {mtls: permissive}, identity: {createServiceAccounts: true}",
				agentstest.Agent{Name: "a"}.Manifest())
			if test.existing != nil {
				engine.Accounts = map[types.NamespacedName]metav1.Object{{Namespace: "team1", Name: "a"}: test.existing}
			}

			admission, err := engine.AdmitWorkload(engine.Workloads[0])
			require.NoError(t, err)
			_, pod, err := admission.Admitted()
			require.NoError(t, err)

			assert.Equal(t, test.wantAccount, pod.Spec.ServiceAccountName)
			if test.wantTaken {
				assert.Contains(t, admission.Status.Warnings, codes.Code("service-account-taken"))
			} else {
				assert.NotContains(t, admission.Status.Warnings, codes.Code("service-account-taken"))
			}
		})
	}
}

func TestAdmitted(t *testing.T) {
	const submitted = `{"metadata":{"name":"a"}}`
	tests := []struct {
		name     string
		patch    []byte
		wantName string
		wantErr  bool
	}{
		{name: "no patch", wantName: "a"},
		{name: "a patch", patch: []byte(`[{"op":"add","path":"/metadata/name","value":"b"}]`), wantName: "b"},
		{name: "a malformed patch", patch: []byte(`{`), wantErr: true},
		{name: "a value of the wrong type", patch: []byte(`[{"op":"add","path":"/spec","value":1}]`), wantErr: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			admission := agents.Admission{Result: inject.Result{Patch: test.patch}, Submitted: []byte(submitted)}
			encoded, pod, err := admission.Admitted()
			if test.wantErr {
				require.Error(t, err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.wantName, pod.Name)
			assert.JSONEq(t, `{"metadata":{"name":"`+test.wantName+`"}}`, string(encoded))
		})
	}
}
