package cluster

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

var workload = metav1.OwnerReference{
	APIVersion:         "apps/v1",
	Kind:               "Deployment",
	Name:               "weather",
	UID:                "current",
	Controller:         new(true),
	BlockOwnerDeletion: new(true),
}

func defaultAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{
		ObjectMeta:                   metav1.ObjectMeta{Namespace: "team1", Name: "default"},
		AutomountServiceAccountToken: new(false),
		ImagePullSecrets:             []corev1.LocalObjectReference{{Name: "registry"}},
	}
}

func unmanagedAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "team1", Name: workload.Name}}
}

func managedAccount(owners ...metav1.OwnerReference) *corev1.ServiceAccount {
	account := unmanagedAccount()
	account.Labels = map[string]string{"kagenti.io/managed-by": "webhook"}
	account.OwnerReferences = owners
	return account
}

func ensure(t *testing.T, accounts *ServiceAccounts, dryRun bool) (inject.AccountState, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return accounts.Ensure(ctx, "team1", workload, dryRun)
}

func requireState(t *testing.T, accounts *ServiceAccounts, want inject.AccountState) {
	t.Helper()
	state, err := ensure(t, accounts, false)
	require.NoError(t, err)
	require.Equal(t, want, state)
}

func newServiceAccounts(client *fake.Clientset) *ServiceAccounts {
	return NewServiceAccounts(func(namespace string) ServiceAccountClient {
		return client.CoreV1().ServiceAccounts(namespace)
	})
}

func verbs(client *fake.Clientset) []string {
	var verbs []string
	for _, action := range client.Actions() {
		verbs = append(verbs, action.GetVerb())
	}
	return verbs
}

func TestAMissingAccountIsCreatedLikeTheDefaultOne(t *testing.T) {
	client := fake.NewSimpleClientset(defaultAccount())

	requireState(t, newServiceAccounts(client), inject.AccountReady)

	created, err := client.CoreV1().ServiceAccounts("team1").Get(t.Context(), "weather", metav1.GetOptions{})
	require.NoError(t, err)
	wantOwner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "weather", UID: "current"}
	assert.Equal(t, []metav1.OwnerReference{wantOwner}, created.OwnerReferences)
	assert.Equal(t, managedAccount().Labels, created.Labels)
	assert.Equal(t, defaultAccount().AutomountServiceAccountToken, created.AutomountServiceAccountToken)
	assert.Equal(t, defaultAccount().ImagePullSecrets, created.ImagePullSecrets)
}

func TestADryRunCreatesNothing(t *testing.T) {
	client := fake.NewSimpleClientset(defaultAccount())

	state, err := ensure(t, newServiceAccounts(client), true)

	require.NoError(t, err)
	assert.Equal(t, inject.AccountAbsent, state)
	assert.Equal(t, []string{"get"}, verbs(client))
}

func TestAnExistingAccountIsNeverChanged(t *testing.T) {
	const beingDeleted = "ServiceAccount weather belongs to an earlier workload of that name, and is being deleted"
	otherKind := workload
	otherKind.Kind = "StatefulSet"
	earlier := workload
	earlier.UID = "earlier"
	terminating := managedAccount(workload)
	terminating.DeletionTimestamp = new(metav1.Now())

	tests := []struct {
		name    string
		account *corev1.ServiceAccount
		want    inject.AccountState
		wantErr string
	}{
		{name: "made for this workload", account: managedAccount(workload), want: inject.AccountReady},
		{name: "managed without an owner", account: managedAccount(), want: inject.AccountReady},
		{name: "unmanaged", account: unmanagedAccount(), want: inject.AccountTaken},
		{name: "made for another kind", account: managedAccount(otherKind), want: inject.AccountTaken},
		{name: "made for an earlier workload", account: managedAccount(earlier), wantErr: beingDeleted},
		{name: "terminating", account: terminating, wantErr: beingDeleted},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			client := fake.NewSimpleClientset(defaultAccount(), test.account)

			state, err := ensure(t, newServiceAccounts(client), false)

			assert.Equal(t, []string{"get"}, verbs(client))
			if test.wantErr != "" {
				assert.EqualError(t, err, test.wantErr)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.want, state)
		})
	}
}

func TestAnotherReplicaMayCreateTheAccountFirst(t *testing.T) {
	client := fake.NewSimpleClientset(defaultAccount())
	client.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		if err := client.Tracker().Add(managedAccount(workload)); err != nil {
			return true, nil, err
		}
		return true, nil, apierrors.NewAlreadyExists(corev1.Resource("serviceaccounts"), workload.Name)
	})

	requireState(t, newServiceAccounts(client), inject.AccountReady)
}

func TestFailuresNameTheAccount(t *testing.T) {
	t.Run("no default account", func(t *testing.T) {
		_, err := ensure(t, newServiceAccounts(fake.NewSimpleClientset()), false)
		assert.EqualError(t, err, `cannot make ServiceAccount team1/weather: serviceaccounts "default" not found`)
	})

	t.Run("create fails", func(t *testing.T) {
		client := fake.NewSimpleClientset(defaultAccount())
		client.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, errors.New("exceeded quota")
		})
		_, err := ensure(t, newServiceAccounts(client), false)
		assert.EqualError(t, err, "cannot make ServiceAccount team1/weather: exceeded quota")
	})

	t.Run("deadline", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			client := fake.NewSimpleClientset()
			client.PrependReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
				<-t.Context().Done()
				return true, nil, t.Context().Err()
			})
			_, err := ensure(t, newServiceAccounts(client), false)
			assert.EqualError(t, err, "cannot make ServiceAccount team1/weather: no answer from the API server")
		})
	})
}

func TestAnUnmanagedAccountIsRememberedUntilTheTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset(unmanagedAccount())
		accounts := newServiceAccounts(client)
		requireState(t, accounts, inject.AccountTaken)
		requireState(t, accounts, inject.AccountTaken)
		assert.Equal(t, []string{"get"}, verbs(client))

		<-time.After(unmanagedCacheTTL + time.Second) // Time is simulated.
		requireState(t, accounts, inject.AccountTaken)
		assert.Equal(t, []string{"get", "get"}, verbs(client))
	})
}

func TestManagedAccountsAreWatchedFromTheFirstUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset(defaultAccount(), managedAccount(workload))
		accounts := newServiceAccounts(client)
		go func() { assert.NoError(t, accounts.Start(t.Context())) }()
		synctest.Wait()
		assert.Empty(t, verbs(client), "the webhook may have no rights yet")

		requireState(t, accounts, inject.AccountReady)
		synctest.Wait()
		client.ClearActions()
		requireState(t, accounts, inject.AccountReady)
		assert.Empty(t, verbs(client), "a known account costs no request")

		err := client.CoreV1().ServiceAccounts("team1").Delete(t.Context(), "weather", metav1.DeleteOptions{})
		require.NoError(t, err)
		synctest.Wait()
		requireState(t, accounts, inject.AccountReady)
		assert.Contains(t, verbs(client), "create", "a deleted account is created again")
	})
}

func hugeReference() metav1.OwnerReference {
	reference := workload
	reference.Kind = strings.Repeat("K", maxReferenceSize)
	return reference
}

func TestListedAndWatchedAccountsAreTrimmed(t *testing.T) {
	accounts := fake.NewSimpleClientset().CoreV1().ServiceAccounts("team1")
	client := trimmingClient{client: accounts}
	watcher, err := client.Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	defer watcher.Stop()
	padded := managedAccount(workload)
	padded.Annotations = map[string]string{"padding": "x"}
	padded.Labels["padding"] = "x"
	padded.Secrets = []corev1.ObjectReference{{Name: "padding"}}
	_, err = accounts.Create(t.Context(), padded, metav1.CreateOptions{})
	require.NoError(t, err)

	list, err := client.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	event := <-watcher.ResultChan()

	assert.Equal(t, []corev1.ServiceAccount{*managedAccount(workload)}, list.Items)
	assert.Equal(t, managedAccount(workload), event.Object)
}

func TestAnAccountWithHugeOwnersIsTaken(t *testing.T) {
	trimmed := trim(managedAccount(hugeReference()))

	state, err := accountState(trimmed, workload)

	require.NoError(t, err)
	assert.Equal(t, inject.AccountTaken, state)
	assert.Empty(t, trimmed.OwnerReferences)
}

func TestAHugeReferenceCostsNoRequest(t *testing.T) {
	client := fake.NewSimpleClientset(defaultAccount())

	_, err := newServiceAccounts(client).Ensure(t.Context(), "team1", hugeReference(), false)

	require.ErrorContains(t, err, "the owner reference is too long")
	assert.Empty(t, client.Actions())
}
