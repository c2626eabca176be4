package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/internal/watch"
)

const (
	unmanagedCacheSize = 1024
	unmanagedCacheTTL  = time.Minute
	// maxReferenceSize holds a reference to any real object. The API server does not limit its fields.
	maxReferenceSize = 1 << 10
)

// ServiceAccounts gives workloads accounts of their own, so that each has its own SPIFFE ID.
// It never changes or deletes one.
type ServiceAccounts struct {
	clientFor func(namespace string) ServiceAccountClient
	// managed watches the accounts that the webhook made, so that a known one costs
	// no request and a deleted one is noticed.
	managed *watch.Cache[*corev1.ServiceAccount]
	// unmanaged remembers the names of other accounts for a while, since those are not watched.
	unmanaged *cache.LRUExpireCache
	inFlight  sharedCalls[*corev1.ServiceAccount]

	// firstUse is closed by the first call of Ensure.
	firstUse     chan struct{}
	firstUseOnce sync.Once
}

// NewServiceAccounts returns a ServiceAccounts that makes no request until the first
// Ensure, since the webhook has no rights to them unless the feature is on.
func NewServiceAccounts(clientFor func(namespace string) ServiceAccountClient) *ServiceAccounts {
	trimmed := trimmingClient{client: clientFor(metav1.NamespaceAll)}
	managed := watch.New[*corev1.ServiceAccount](trimmed, watch.Options{
		Description:   "ServiceAccounts",
		LabelSelector: names.AccountLabel + "=" + names.AccountLabelValue,
	})
	return &ServiceAccounts{
		clientFor: clientFor,
		managed:   managed,
		unmanaged: cache.NewLRUExpireCache(unmanagedCacheSize),
		firstUse:  make(chan struct{}),
	}
}

// Start watches the managed accounts from the first Ensure until the context ends.
func (s *ServiceAccounts) Start(ctx context.Context) error {
	select {
	case <-s.firstUse:
		s.managed.Run(ctx)
	case <-ctx.Done():
	}
	return nil
}

// Ensure says whether a workload's Pod may use the account that is named for the workload. It creates
// a missing account, except in a dry run. The state has no meaning when there is an error.
func (s *ServiceAccounts) Ensure(
	ctx context.Context, namespace string, workload metav1.OwnerReference, dryRun bool,
) (inject.AccountState, error) {
	s.firstUseOnce.Do(func() { close(s.firstUse) })

	if isTooLong(namespace, workload) {
		return 0, errors.New("cannot make a ServiceAccount: the namespace or the owner reference is too long")
	}
	key := namespace + "/" + workload.Name
	if _, ok := s.unmanaged.Get(key); ok {
		return inject.AccountTaken, nil
	}
	account := s.managed.Get(namespace, workload.Name)
	if account != nil {
		return accountState(account, workload)
	}

	// A dry run creates nothing, so a real request must not share its result.
	account, err := s.inFlight.Do(ctx, fmt.Sprint(key, dryRun), func() (*corev1.ServiceAccount, error) {
		return s.getOrCreate(namespace, workload, dryRun)
	})
	if dryRun && apierrors.IsNotFound(err) {
		return inject.AccountAbsent, nil
	}
	if err != nil {
		return 0, fmt.Errorf("cannot make ServiceAccount %s: %w", key, err)
	}
	if account.Labels[names.AccountLabel] != names.AccountLabelValue {
		s.unmanaged.Add(key, struct{}{}, unmanagedCacheTTL)
	}
	return accountState(account, workload)
}

// isTooLong keeps long text from a request out of keys, new accounts and the log.
func isTooLong(namespace string, workload metav1.OwnerReference) bool {
	return len(namespace) > validation.DNS1123LabelMaxLength || workload.Size() > maxReferenceSize
}

// accountState says whether the workload may use an existing account.
func accountState(account *corev1.ServiceAccount, workload metav1.OwnerReference) (inject.AccountState, error) {
	if !owner.AccountIsFor(account, &workload) {
		return inject.AccountTaken, nil
	}
	// A Pod must not start on an account that is about to be deleted, since its token would stop working.
	hasEarlierOwner := len(account.OwnerReferences) > 0 && account.OwnerReferences[0].UID != workload.UID
	if account.DeletionTimestamp != nil || hasEarlierOwner {
		return 0, fmt.Errorf("ServiceAccount %s belongs to an earlier workload of that name, and is being deleted",
			account.Name)
	}
	return inject.AccountReady, nil
}

// getOrCreate has its own context, because every waiting Pod shares the call and none may cancel it.
func (s *ServiceAccounts) getOrCreate(
	namespace string, workload metav1.OwnerReference, dryRun bool,
) (*corev1.ServiceAccount, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	client := s.clientFor(namespace)

	existing, err := client.Get(ctx, workload.Name, metav1.GetOptions{})
	if dryRun || !apierrors.IsNotFound(err) {
		return existing, err
	}
	defaultAccount, err := client.Get(ctx, "default", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	created, err := client.Create(ctx, newServiceAccount(workload, defaultAccount), metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		// Another replica was first.
		return client.Get(ctx, workload.Name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, err
	}
	slog.Info("ServiceAccount created", "namespace", namespace, "name", workload.Name, "owner", workload.Kind)
	return created, nil
}

// newServiceAccount returns a workload's account, with the settings that its Pods had from the default account.
func newServiceAccount(workload metav1.OwnerReference, defaultAccount *corev1.ServiceAccount) *corev1.ServiceAccount {
	// This is not a controller reference: blocking the owner's deletion would need rights on the owner.
	owner := metav1.OwnerReference{
		APIVersion: workload.APIVersion,
		Kind:       workload.Kind,
		Name:       workload.Name,
		UID:        workload.UID,
	}
	return &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{
			Name:            workload.Name,
			Labels:          map[string]string{names.AccountLabel: names.AccountLabelValue},
			OwnerReferences: []metav1.OwnerReference{owner},
		},
		AutomountServiceAccountToken: defaultAccount.AutomountServiceAccountToken,
		ImagePullSecrets:             defaultAccount.ImagePullSecrets,
	}
}

// trimmingClient lists and watches ServiceAccounts, and keeps only what accountState reads.
// Anyone who can make an account can give it our label, along with a megabyte of other fields.
type trimmingClient struct {
	client watch.Client[*corev1.ServiceAccountList]
}

func (c trimmingClient) List(ctx context.Context, options metav1.ListOptions) (*corev1.ServiceAccountList, error) {
	list, err := c.client.List(ctx, options)
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		list.Items[i] = *trim(&list.Items[i])
	}
	return list, nil
}

func (c trimmingClient) Watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	watcher, err := c.client.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	return watch.Map(watcher, trimEvent), nil
}

func trimEvent(event apiwatch.Event) apiwatch.Event {
	if account, ok := event.Object.(*corev1.ServiceAccount); ok {
		event.Object = trim(account)
	}
	return event
}

func trim(account *corev1.ServiceAccount) *corev1.ServiceAccount {
	trimmed := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Namespace:         account.Namespace,
		Name:              account.Name,
		ResourceVersion:   account.ResourceVersion,
		DeletionTimestamp: account.DeletionTimestamp,
	}}

	ownersSize := 0
	for _, owner := range account.OwnerReferences {
		ownersSize += owner.Size()
	}
	if ownersSize > maxReferenceSize {
		// The webhook gives an account one short owner. Without the label, this one counts as someone else's.
		return trimmed
	}
	trimmed.OwnerReferences = account.OwnerReferences
	trimmed.Labels = map[string]string{names.AccountLabel: account.Labels[names.AccountLabel]}
	return trimmed
}
