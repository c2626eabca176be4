package certs

import (
	"crypto/tls"
	"slices"
	"time"

	"github.com/kagenti/kagenti-webhook/server/schedule"
)

// firstTrustDelay lets the API servers see a CA before a starting replica turns Ready with it.
const firstTrustDelay = time.Second

// headStart is how long after a CA is made the other replicas follow its maker into
// readiness. Helm 3 ignores minReadySeconds, and would otherwise return from a first
// install before the Service routes to any of them.
const headStart = 5 * time.Second

// rotation is one replica's view of the CAs, and decides its next step. It times
// the overlap by what it has seen itself, so replicas need no leader or shared clock.
type rotation struct {
	schedule.Schedule
	// known is the last usable content of the Secret.
	known trust
	// publishedAt is when known.newest was first seen in caBundle, or zero while it is not there.
	publishedAt time.Time

	// madeCA is true once this replica has written a CA.
	madeCA bool

	signer *authority
	hosts  []string
	leaf   *tls.Certificate
}

func (r *rotation) observe(stored trust, published bundle, now time.Time) {
	if stored.newest != nil {
		if r.known.newest == nil || !r.known.newest.cert.Equal(stored.newest.cert) {
			r.publishedAt = time.Time{}
		}
		r.known = stored
	}
	switch {
	case r.known.newest == nil || !published.has(r.known.newest.cert):
		r.publishedAt = time.Time{}
	case r.publishedAt.IsZero():
		r.publishedAt = now
	}
}

func (r *rotation) publishedFor(d time.Duration, now time.Time) bool {
	return !r.publishedAt.IsZero() && now.Sub(r.publishedAt) >= d
}

// nextSecret returns what the Secret should hold, and why; no reason means no change.
func (r *rotation) nextSecret(stored trust, published bundle, now time.Time) (next trust, reason string, err error) {
	keep := stored.bundle
	switch {
	case stored.newest == nil && r.known.newest != nil:
		keep, reason = r.known.bundle, "the Secret was emptied or damaged"
	case stored.newest == nil:
		// Other replicas may be serving under whatever is trusted now.
		keep, reason = published, "the Secret holds no usable CA"
	case dueForRenewal(stored.newest.cert, now):
		reason = "the CA is past two thirds of its lifetime"
	case len(stored.bundle) > 1 && r.publishedFor(r.Overlap, now):
		return trust{bundle{stored.newest.cert}, stored.newest}, "the overlap has ended, so older CAs are retired", nil
	default:
		return stored, "", nil
	}
	created, err := newAuthority(now, r.CALifetime)
	if err != nil {
		return trust{}, "", err
	}
	return trust{keep.unexpired(now).with(created.cert), created}, reason + ", so a new CA is added", nil
}

// renewLeaf signs a serving certificate when one is due, and reports whether it did.
func (r *rotation) renewLeaf(hosts []string, now time.Time) (renewed bool, err error) {
	signer := r.known.newest
	if signer == nil || len(hosts) == 0 || now.After(signer.cert.NotAfter) {
		return false, nil
	}
	if r.signer != nil && r.known.bundle.unexpired(now).has(r.signer.cert) && !r.publishedFor(r.Overlap/2, now) {
		signer = r.signer
	}
	if r.leaf != nil && signer.cert.Equal(r.signer.cert) && slices.Equal(hosts, r.hosts) {
		// A leaf that ends with its CA cannot be bettered by that CA.
		if !dueForRenewal(r.leaf.Leaf, now) || r.leaf.Leaf.NotAfter.Equal(signer.cert.NotAfter) {
			return false, nil
		}
	}
	leaf, err := signer.issue(hosts, now, r.LeafLifetime)
	if err != nil {
		return false, err
	}
	r.signer, r.hosts, r.leaf = signer, hosts, leaf
	return true, nil
}

// trusted is true when the API servers can be expected to accept the leaf.
func (r *rotation) trusted(now time.Time) bool {
	if r.leaf == nil || !r.publishedFor(min(firstTrustDelay, r.Overlap/2), now) {
		return false
	}
	ca := r.known.newest.cert
	madeAt := ca.NotBefore.Add(backdating(ca.NotAfter.Sub(ca.NotBefore)))
	// The last condition holds however far the replicas' clocks are apart.
	return r.madeCA || now.Sub(madeAt) >= headStart || r.publishedFor(headStart, now)
}
