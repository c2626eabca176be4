package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

var statefulSet = metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db"}

func TestTheServiceAccountIsLookedUpOnceAndOnlyWhenItWouldBeUsed(t *testing.T) {
	const onDefault = "serviceAccountName: default"
	tests := []struct {
		name         string
		spec         string
		state        inject.AccountState
		wantLookUps  []string
		wantAccount  string
		wantWarnings string
	}{
		{name: "ready", spec: onDefault, state: inject.AccountReady, wantLookUps: []string{"db"}, wantAccount: "db"},
		{
			name:         "taken",
			spec:         onDefault + ", restartPolicy: Never",
			state:        inject.AccountTaken,
			wantLookUps:  []string{"db"},
			wantAccount:  "default",
			wantWarnings: "never-completes service-account-taken default-service-account",
		},
		{
			name:         "absent in a dry run",
			spec:         onDefault,
			state:        inject.AccountAbsent,
			wantLookUps:  []string{"db"},
			wantAccount:  "default",
			wantWarnings: "default-service-account",
		},
		{name: "the Pod names its own", wantAccount: "weather"},
		{name: "refused by a check", spec: onDefault + ", hostNetwork: true", wantAccount: "default"},
		{name: "refused by an edit", spec: onDefault + ", resources: {limits: {cpu: 1m}}", wantAccount: "default"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			given := scenario{
				profile: proxySidecar,
				config:  "identity: {createServiceAccounts: true}, nativeSidecars: false",
				auth:    "mtls: permissive",
				spec:    test.spec,
			}
			encoded := given.podJSON(t)
			request := given.request(t, encoded)
			request.Workload.Controller = &statefulSet
			var lookUps []string
			request.LookUpAccount = func(name string) inject.AccountState {
				lookUps = append(lookUps, name)
				return test.state
			}

			got := withPatchApplied(t, encoded, given.injector(t).Inject(request))
			assert.Equal(t, test.wantLookUps, lookUps)
			assert.Equal(t, test.wantAccount, got.pod.Spec.ServiceAccountName)
			assert.Equal(t, test.wantWarnings, codesOf(got.Warnings))
		})
	}
}

func TestAccountIsFor(t *testing.T) {
	ours := map[string]string{names.AccountLabel: names.AccountLabelValue}
	deployment := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "db"}
	isFor := func(labels map[string]string, owners ...metav1.OwnerReference) bool {
		return owner.AccountIsFor(&metav1.ObjectMeta{Labels: labels, OwnerReferences: owners}, &statefulSet)
	}
	assert.True(t, isFor(ours, statefulSet))
	assert.True(t, isFor(ours), "one from a restore has no owner")
	assert.False(t, isFor(ours, deployment))
	assert.False(t, isFor(nil, statefulSet))
}
