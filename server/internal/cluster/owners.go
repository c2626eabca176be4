package cluster

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/metadata"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

const (
	ownerCacheSize = 4096
	// maxOwnerEntrySize bounds the text of an entry with its key, and so the cache to about 5 MiB. Valid
	// names fit, but the API server does not limit the fields of an owner reference.
	maxOwnerEntrySize = 1 << 10
	// maxUIDLength is far above the 36 characters of the API server's UIDs.
	maxUIDLength = 128
	// ownerTTL can be long, because an owner's controller changes only by adoption or orphaning.
	ownerTTL = 5 * time.Minute
	// refreshTimeout is how long a Pod waits for a read when an expired entry could answer instead.
	refreshTimeout = 500 * time.Millisecond
)

// The values of the result label of metrics.OwnerReads.
const (
	resultFound    = "found"
	resultNotFound = "not-found"
	resultError    = "error"
)

// Owners reads the metadata of ReplicaSets, Jobs and Pods from the API server, once per owner.
// An informer would race with admission, since the first Pod follows its ReplicaSet within milliseconds.
type Owners struct {
	client metadata.Interface
	clock  clock.PassiveClock
	// entries maps an ownerKey to an ownerEntry. It holds only owners that exist.
	entries  *lru.Cache
	inFlight sharedCalls[ownerEntry]
}

// ownerEntry is the result of reading one owner. The zero value is an owner that does not exist.
type ownerEntry struct {
	controller *metav1.OwnerReference
	found      bool
	readAt     time.Time
}

// NewOwners returns an Owners with an empty cache.
func NewOwners(client metadata.Interface, clock clock.PassiveClock) *Owners {
	for _, result := range []string{resultFound, resultNotFound, resultError} {
		metrics.InitCounter(metrics.OwnerReads, result)
	}
	return &Owners{client: client, clock: clock, entries: lru.New(ownerCacheSize)}
}

// ControllerOf returns the controller of the ReplicaSet, Job or Pod that owner names, or nil if it has none.
// found is false when that object does not exist. A failed read is an error, unless an
// expired entry can answer.
func (o *Owners) ControllerOf(
	ctx context.Context, namespace string, owner metav1.OwnerReference,
) (controller *metav1.OwnerReference, found bool, err error) {
	if isTooLongToExist(namespace, owner) {
		return nil, false, nil
	}
	key := ownerKey(namespace, owner)
	cached := o.lookUp(key)
	if o.isFresh(cached) {
		return cached.controller, true, nil
	}

	if cached.found {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
	}
	// A read can outlast the request, so it keeps only the fields whose length has been checked.
	target := metav1.OwnerReference{Kind: owner.Kind, Name: owner.Name, UID: owner.UID}
	current, err := o.inFlight.Do(ctx, key, func() (ownerEntry, error) {
		return o.read(key, namespace, target)
	})
	if err == nil {
		return current.controller, current.found, nil
	}
	if cached.found {
		return cached.controller, true, nil
	}
	return nil, false, fmt.Errorf("cannot read %s %s/%s: %w", owner.Kind, namespace, owner.Name, err)
}

// isTooLongToExist keeps long text from a request out of keys, URLs and errors.
func isTooLongToExist(namespace string, owner metav1.OwnerReference) bool {
	return len(namespace) > validation.DNS1123LabelMaxLength ||
		len(owner.Name) > validation.DNS1123SubdomainMaxLength ||
		len(owner.UID) > maxUIDLength
}

func ownerKey(namespace string, owner metav1.OwnerReference) string {
	return namespace + "/" + owner.Kind + "/" + owner.Name + "/" + string(owner.UID)
}

func (o *Owners) lookUp(key string) ownerEntry {
	if cached, ok := o.entries.Get(key); ok {
		return cached.(ownerEntry)
	}
	return ownerEntry{}
}

func (o *Owners) isFresh(cached ownerEntry) bool {
	return cached.found && o.clock.Since(cached.readAt) < ownerTTL
}

// read gets the owner and updates the cache. It has its own context, because every
// waiting Pod shares the read and none may cancel it.
func (o *Owners) read(key, namespace string, owner metav1.OwnerReference) (ownerEntry, error) {
	// Another read may have finished between the caller's miss and this one's start.
	cached := o.lookUp(key)
	if o.isFresh(cached) {
		return cached, nil
	}
	nameErrors := validation.IsDNS1123Subdomain(owner.Name)
	if len(nameErrors) > 0 {
		// No object can have that name.
		return ownerEntry{}, nil
	}

	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	client := o.client.Resource(resourceOf(owner)).Namespace(namespace)
	object, err := client.Get(ctx, owner.Name, metav1.GetOptions{})

	recreated := err == nil && object.UID != owner.UID
	if apierrors.IsNotFound(err) || recreated {
		metrics.OwnerReads.WithLabelValues(resultNotFound).Inc()
		o.entries.Remove(key)
		return ownerEntry{}, nil
	}
	if err != nil {
		metrics.OwnerReads.WithLabelValues(resultError).Inc()
		return ownerEntry{}, err
	}
	metrics.OwnerReads.WithLabelValues(resultFound).Inc()
	current := ownerEntry{controller: metav1.GetControllerOf(object), found: true, readAt: o.clock.Now()}
	if len(key)+current.controller.Size() > maxOwnerEntrySize {
		o.entries.Remove(key)
		return current, nil
	}
	o.entries.Add(key, current)
	return current, nil
}

func resourceOf(owner metav1.OwnerReference) schema.GroupVersionResource {
	switch owner.Kind {
	case "Job":
		return schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
	case "Pod":
		return schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	default:
		return schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "replicasets"}
	}
}
