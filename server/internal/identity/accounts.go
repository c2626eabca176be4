// Package identity gives workloads ServiceAccounts of their own, so that each has its own SPIFFE ID.
package identity

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	clientcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/internal/follow"
)

const (
	// Other people's accounts are not watched, so they are remembered for a while.
	foreignKept    = 1024
	foreignKeptFor = time.Minute
	requestTimeout = 10 * time.Second
)

// Accounts creates ServiceAccounts, and never changes or deletes one.
type Accounts struct {
	client clientcorev1.ServiceAccountsGetter
	// ours is watched, so that a known account costs no call and a deleted one is noticed.
	ours     *follow.Copy[*corev1.ServiceAccount]
	needed   chan struct{}
	need     func()
	foreign  *cache.LRUExpireCache
	inFlight singleflight.Group
}

// NewAccounts makes no request until the first Ensure, since without the feature it has no rights.
func NewAccounts(client clientcorev1.ServiceAccountsGetter) *Accounts {
	a := &Accounts{client: client, needed: make(chan struct{}), foreign: cache.NewLRUExpireCache(foreignKept)}
	a.need = sync.OnceFunc(func() { close(a.needed) })
	a.ours = follow.New[*corev1.ServiceAccount](client.ServiceAccounts(metav1.NamespaceAll),
		follow.Options{What: "ServiceAccounts", Labels: inject.AccountLabel + "=" + inject.AccountLabelValue})
	return a
}

// Start runs until the context ends.
func (a *Accounts) Start(ctx context.Context) error {
	select {
	case <-a.needed:
		a.ours.Run(ctx)
	case <-ctx.Done():
	}
	return nil
}

// Ensure says whether the workload's Pod may use the account of the workload's name, and makes it if need be.
func (a *Accounts) Ensure(ctx context.Context, deadline time.Time, namespace string, owner metav1.OwnerReference, dryRun bool) (inject.AccountState, error) {
	a.need()
	name := namespace + "/" + owner.Name
	if _, known := a.foreign.Get(name); known {
		return inject.AccountTaken, nil
	}
	if account := a.ours.Get(namespace, owner.Name); account != nil {
		return judge(account, owner)
	}

	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	select {
	case <-ctx.Done():
		return 0, fmt.Errorf("cannot make ServiceAccount %s: no answer from the API server", name)
	case answer := <-a.inFlight.DoChan(fmt.Sprint(name, dryRun), func() (any, error) { return a.getOrCreate(namespace, owner, dryRun) }):
		if dryRun && apierrors.IsNotFound(answer.Err) {
			return inject.AccountAbsent, nil
		} else if answer.Err != nil {
			return 0, fmt.Errorf("cannot make ServiceAccount %s: %w", name, answer.Err)
		}
		account := answer.Val.(*corev1.ServiceAccount)
		if account.Labels[inject.AccountLabel] != inject.AccountLabelValue {
			a.foreign.Add(name, struct{}{}, foreignKeptFor)
		}
		return judge(account, owner)
	}
}

func judge(account *corev1.ServiceAccount, owner metav1.OwnerReference) (inject.AccountState, error) {
	switch {
	case !inject.AccountIsFor(account, &owner):
		return inject.AccountTaken, nil
	// A Pod must not start on an account that is about to vanish, and with it the Pod's token.
	case account.DeletionTimestamp != nil, len(account.OwnerReferences) > 0 && account.OwnerReferences[0].UID != owner.UID:
		return 0, errors.New("ServiceAccount " + account.Name + " belongs to an earlier workload of that name, and is being deleted")
	}
	return inject.AccountReady, nil
}

// getOrCreate has its own context: every waiting Pod shares it, so none may cancel it.
func (a *Accounts) getOrCreate(namespace string, owner metav1.OwnerReference, dryRun bool) (*corev1.ServiceAccount, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	accounts := a.client.ServiceAccounts(namespace)
	account, err := accounts.Get(ctx, owner.Name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) || dryRun {
		return account, err
	}
	standard, err := accounts.Get(ctx, "default", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	account, err = accounts.Create(ctx, &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{
			Name:   owner.Name,
			Labels: map[string]string{inject.AccountLabel: inject.AccountLabelValue},
			// Not a controller reference: blocking the owner's deletion would need rights on the owner.
			OwnerReferences: []metav1.OwnerReference{{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID}},
		},
		AutomountServiceAccountToken: standard.AutomountServiceAccountToken,
		ImagePullSecrets:             standard.ImagePullSecrets,
	}, metav1.CreateOptions{})
	switch {
	case apierrors.IsAlreadyExists(err): // another replica was first
		return accounts.Get(ctx, owner.Name, metav1.GetOptions{})
	case err == nil:
		slog.Info("ServiceAccount created", "namespace", namespace, "name", owner.Name, "owner", owner.Kind)
	}
	return account, err
}
