package serving

import (
	"crypto/tls"
	"slices"
	"time"

	"github.com/kagenti/kagenti-webhook/server/certs"
)

// propagationDelay lets the API servers see a CA before a starting replica turns Ready with it.
const propagationDelay = time.Second

// peerReadinessDelay is how long after a CA is created the other replicas turn Ready, behind
// the one that created it. Helm 3 ignores minReadySeconds, and would otherwise return
// from a first install before the Service routes to any of them.
const peerReadinessDelay = 5 * time.Second

// rotation is one replica's view of the CAs, and decides its next step without any I/O. It times
// the overlap by what it has seen itself, so replicas need no leader or shared clock.
//
// A CA is replaced in four steps: its successor is added to the Secret, both are published in
// caBundle, replicas switch to the successor after half the overlap, and the old CA is removed.
type rotation struct {
	schedule certs.Schedule
	// known is the last usable content of the Secret.
	known caSet
	// publishedAt is when known.newest was first seen in caBundle, or zero while it is not there.
	publishedAt time.Time
	// wroteSecret is true once this replica has written a CA.
	wroteSecret bool

	// leaf is the serving certificate, which signer issued for hosts.
	leaf   *tls.Certificate
	signer *authority
	hosts  []string
}

// secretUpdate is what the Secret should hold next, and why.
type secretUpdate struct {
	content caSet
	reason  string
}

// observe takes in what is stored in the Secret and what is published in caBundle.
func (r *rotation) observe(stored caSet, published bundle, now time.Time) {
	if stored.newest != nil {
		isNewCA := r.known.newest == nil || !r.known.newest.cert.Equal(stored.newest.cert)
		if isNewCA {
			r.publishedAt = time.Time{}
		}
		r.known = stored
	}

	isPublished := r.known.newest != nil && published.contains(r.known.newest.cert)
	if !isPublished {
		r.publishedAt = time.Time{}
		return
	}
	if r.publishedAt.IsZero() {
		r.publishedAt = now
	}
}

// publishedFor is true when the newest CA has been in caBundle for at least that long, without a break.
func (r *rotation) publishedFor(duration time.Duration, now time.Time) bool {
	return !r.publishedAt.IsZero() && now.Sub(r.publishedAt) >= duration
}

// nextSecretUpdate returns nil when the Secret needs no change.
func (r *rotation) nextSecretUpdate(stored caSet, published bundle, now time.Time) (*secretUpdate, error) {
	if stored.newest == nil {
		if r.known.newest != nil {
			return r.addCA(r.known.bundle, "the Secret was emptied or damaged", now)
		}
		// Other replicas may be serving under whatever is published.
		return r.addCA(published, "the Secret holds no usable CA", now)
	}
	if dueForRenewal(stored.newest.cert, now) {
		return r.addCA(stored.bundle, "the CA is past two thirds of its lifetime", now)
	}
	if len(stored.bundle) > 1 && r.publishedFor(r.schedule.Overlap, now) {
		return &secretUpdate{
			content: caSet{bundle: bundle{stored.newest.cert}, newest: stored.newest},
			reason:  "the overlap has ended, so older CAs are retired",
		}, nil
	}
	return nil, nil
}

// addCA returns an update with a new CA, after those of the current CAs that are still valid.
func (r *rotation) addCA(current bundle, cause string, now time.Time) (*secretUpdate, error) {
	ca, err := newAuthority(now, r.schedule.CALifetime)
	if err != nil {
		return nil, err
	}
	return &secretUpdate{
		content: caSet{bundle: current.unexpired(now).with(ca.cert), newest: ca},
		reason:  cause + ", so a new CA is added",
	}, nil
}

// renewLeaf signs a serving certificate when one is due, and reports whether it did.
func (r *rotation) renewLeaf(hosts []string, now time.Time) (renewed bool, err error) {
	signer := r.chooseSigner(now)
	if signer == nil || len(hosts) == 0 || !r.needsLeaf(signer, hosts, now) {
		return false, nil
	}
	leaf, err := signer.issue(hosts, now, r.schedule.LeafLifetime)
	if err != nil {
		return false, err
	}
	r.leaf = leaf
	r.signer = signer
	r.hosts = hosts
	return true, nil
}

// chooseSigner returns the CA to serve under, or nil. A replica keeps its current one,
// while that is trusted, until the newest has been published for half the overlap.
func (r *rotation) chooseSigner(now time.Time) *authority {
	newest := r.known.newest
	if newest == nil || now.After(newest.cert.NotAfter) {
		return nil
	}
	currentIsTrusted := r.signer != nil && r.known.bundle.unexpired(now).contains(r.signer.cert)
	if currentIsTrusted && !r.publishedFor(r.schedule.Overlap/2, now) {
		return r.signer
	}
	return newest
}

func (r *rotation) needsLeaf(signer *authority, hosts []string, now time.Time) bool {
	if r.leaf == nil || !signer.cert.Equal(r.signer.cert) || !slices.Equal(hosts, r.hosts) {
		return true
	}
	// A leaf never outlives its CA, so renewing one that already ends with it gains nothing.
	endsWithCA := r.leaf.Leaf.NotAfter.Equal(signer.cert.NotAfter)
	return dueForRenewal(r.leaf.Leaf, now) && !endsWithCA
}

// isLeafTrusted is true when the API servers can be expected to accept the leaf.
func (r *rotation) isLeafTrusted(now time.Time) bool {
	delay := min(propagationDelay, r.schedule.Overlap/2)
	if r.leaf == nil || !r.publishedFor(delay, now) {
		return false
	}
	if r.wroteSecret {
		return true
	}
	// The CA's age depends on another replica's clock. The time since publication does not.
	caAge := now.Sub(r.known.newest.createdAt())
	return caAge >= peerReadinessDelay || r.publishedFor(peerReadinessDelay, now)
}
