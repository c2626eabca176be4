// Package workload finds what the cluster knows about a Pod: its owners and its AgentRuntime.
package workload

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/metadata"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

const (
	ownersKept = 4096
	// An owner's controller changes only by adoption or orphaning, which are rare.
	ownerFreshFor = 5 * time.Minute
	// readTimeout frees a stuck read for the next Pod to try again.
	readTimeout = 10 * time.Second
	// refreshPatience is how long a Pod waits for news of an owner that is already known.
	refreshPatience = 500 * time.Millisecond
)

// Owners reads ReplicaSets and Jobs live, once per owner. An informer would race
// with admission, since the first Pod follows its ReplicaSet within milliseconds.
type Owners struct {
	client   metadata.Interface
	clock    clock.PassiveClock
	known    *lru.Cache // key -> owner
	inFlight singleflight.Group
}

type owner struct {
	controller *metav1.OwnerReference
	found      bool
	readAt     time.Time
}

// NewOwners returns an empty cache.
func NewOwners(client metadata.Interface, clock clock.PassiveClock) *Owners {
	for _, result := range []string{"found", "not-found", "error"} {
		metrics.OwnerReads.WithLabelValues(result)
	}
	return &Owners{client: client, clock: clock, known: lru.New(ownersKept)}
}

// ControllerOf returns the controller of the ReplicaSet or Job that ref names.
// A failed read is an error, never "no owner", unless an earlier answer can stand in.
func (o *Owners) ControllerOf(ctx context.Context, deadline time.Time, namespace string, ref metav1.OwnerReference) (controller *metav1.OwnerReference, found bool, err error) {
	key := namespace + "/" + ref.Kind + "/" + ref.Name + "/" + string(ref.UID)
	last, fresh := o.lookUp(key)
	if fresh {
		return last.controller, true, nil
	}
	patience := time.Until(deadline)
	if last.found {
		patience = min(patience, refreshPatience)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	select {
	case answer := <-o.inFlight.DoChan(key, func() (any, error) { return o.read(key, namespace, ref) }):
		if err = answer.Err; err == nil {
			current := answer.Val.(owner)
			return current.controller, current.found, nil
		}
	case <-ctx.Done():
		err = fmt.Errorf("no answer from the API server in %s", patience.Round(100*time.Millisecond))
	}
	if last.found {
		return last.controller, true, nil
	}
	return nil, false, fmt.Errorf("cannot read %s %s/%s: %w", ref.Kind, namespace, ref.Name, err)
}

func (o *Owners) lookUp(key string) (last owner, fresh bool) {
	if cached, ok := o.known.Get(key); ok {
		last = cached.(owner)
	}
	return last, last.found && o.clock.Since(last.readAt) < ownerFreshFor
}

// read has its own context: every waiting Pod shares it, so none may cancel it.
func (o *Owners) read(key, namespace string, ref metav1.OwnerReference) (owner, error) {
	// Another read may have finished between the caller's miss and this one's start.
	if last, fresh := o.lookUp(key); fresh {
		return last, nil
	}
	if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		return owner{}, nil // nothing can have that name
	}
	resource := appsv1.SchemeGroupVersion.WithResource("replicasets")
	if ref.Kind == "Job" {
		resource = batchv1.SchemeGroupVersion.WithResource("jobs")
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()

	object, err := o.client.Resource(resource).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && object.UID != ref.UID:
		metrics.OwnerReads.WithLabelValues("not-found").Inc()
		o.known.Remove(key)
		return owner{}, nil
	case err != nil:
		metrics.OwnerReads.WithLabelValues("error").Inc()
		return owner{}, err
	}
	metrics.OwnerReads.WithLabelValues("found").Inc()
	current := owner{controller: metav1.GetControllerOf(object), found: true, readAt: o.clock.Now()}
	o.known.Add(key, current)
	return current, nil
}
