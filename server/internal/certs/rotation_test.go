package certs

import (
	"crypto/x509"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/schedule"
)

var testHosts = []string{"kagenti-webhook.test.svc"}

// simulation steps replicas through time beside an API server that learns of caBundle late.
type simulation struct {
	now       time.Time
	replicas  []*rotation
	secret    map[string][]byte
	published []bundle // one per step
}

func (s *simulation) step(t *testing.T, random *rand.Rand) {
	s.now = s.now.Add(time.Second)
	current := s.published[len(s.published)-1]
	for _, i := range random.Perm(len(s.replicas)) {
		r, stored := s.replicas[i], parseTrust(s.secret)
		r.observe(stored, current, s.now)
		_, err := r.renewLeaf(testHosts, s.now)
		require.NoError(t, err)
		next, reason, err := r.nextSecret(stored, current, s.now)
		require.NoError(t, err)
		if reason == "" {
			current = r.known.bundle
			continue
		}
		s.secret, err = next.secretData()
		require.NoError(t, err)
	}
	s.published = append(s.published, current)
}

func (s *simulation) verify(r *rotation, stepsBehind int) error {
	roots := x509.NewCertPool()
	for _, cert := range s.published[len(s.published)-1-stepsBehind] {
		roots.AddCert(cert)
	}
	_, err := r.leaf.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: testHosts[0], CurrentTime: s.now})
	return err
}

func TestEveryReplicaStaysTrustedThroughRotationAndDamage(t *testing.T) {
	lifetimes := schedule.Schedule{CALifetime: 90 * time.Second, LeafLifetime: 20 * time.Second, Overlap: 10 * time.Second}
	random := rand.New(rand.NewPCG(1, 2))
	s := simulation{now: time.Unix(1.8e9, 0), replicas: []*rotation{{Schedule: lifetimes}, {Schedule: lifetimes}}, published: []bundle{nil}}
	for range 6 {
		s.step(t, random)
	}
	issuers := map[string]bool{}
	for step := range 900 {
		switch step % 211 {
		case 50:
			s.secret = nil
		case 150:
			s.secret[privateKey] = []byte("damaged")
		}
		s.step(t, random)
		for _, r := range s.replicas {
			issuers[r.leaf.Leaf.Issuer.CommonName] = true
			for behind := range 4 {
				require.NoError(t, s.verify(r, behind), "step %d, API server %d s behind", step, behind)
			}
		}
		require.LessOrEqual(t, len(s.published[len(s.published)-1]), 3, "old CAs must be retired")
	}
	assert.Greater(t, len(issuers), 10)
}

func TestExpiredCAIsReplaced(t *testing.T) {
	now := time.Unix(1.8e9, 0)
	old, err := newAuthority(now.Add(-2*time.Hour), time.Hour)
	require.NoError(t, err)
	r := rotation{Schedule: schedule.Schedule{CALifetime: time.Hour}}
	next, reason, err := r.nextSecret(trust{bundle{old.cert}, old}, bundle{old.cert}, now)
	require.NoError(t, err)
	assert.NotEmpty(t, reason)
	assert.Equal(t, bundle{next.newest.cert}, next.bundle)
}
