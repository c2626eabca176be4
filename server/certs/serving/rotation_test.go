package serving

import (
	"crypto/x509"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/certs"
)

var (
	testHosts    = []string{"kagenti-webhook.test.svc"}
	testTime     = time.Unix(1.8e9, 0)
	testSchedule = certs.Schedule{
		CALifetime:   90 * time.Second,
		LeafLifetime: 20 * time.Second,
		Overlap:      10 * time.Second,
	}
)

func newTestCASet(t *testing.T, now time.Time, lifetime time.Duration) caSet {
	ca, err := newAuthority(now, lifetime)
	require.NoError(t, err)
	return caSet{bundle: bundle{ca.cert}, newest: ca}
}

func verify(leaf *x509.Certificate, trusted bundle, host string, now time.Time) error {
	roots := x509.NewCertPool()
	for _, cert := range trusted {
		roots.AddCert(cert)
	}
	_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: now})
	return err
}

// simulation steps replicas through time beside an API server that learns of caBundle late.
type simulation struct {
	now      time.Time
	random   *rand.Rand
	replicas []*rotation
	secret   map[string][]byte
	// published has the caBundle after each step.
	published []bundle
}

// step lets a second pass, and each replica act once, in random order.
func (s *simulation) step(t *testing.T) {
	s.now = s.now.Add(time.Second)
	published := s.caBundle(0)
	for _, i := range s.random.Perm(len(s.replicas)) {
		replica := s.replicas[i]
		stored := parseCASet(s.secret)
		replica.observe(stored, published, s.now)
		_, err := replica.renewLeaf(testHosts, s.now)
		require.NoError(t, err)

		update, err := replica.nextSecretUpdate(stored, published, s.now)
		require.NoError(t, err)
		if update == nil {
			published = replica.known.bundle
			continue
		}
		s.secret, err = update.content.secretData()
		require.NoError(t, err)
	}
	s.published = append(s.published, published)
}

func (s *simulation) caBundle(stepsBehind int) bundle {
	return s.published[len(s.published)-1-stepsBehind]
}

func TestEveryReplicaStaysTrustedThroughRotationAndDamage(t *testing.T) {
	s := simulation{
		now:       testTime,
		random:    rand.New(rand.NewPCG(1, 2)),
		replicas:  []*rotation{{schedule: testSchedule}, {schedule: testSchedule}},
		published: []bundle{nil},
	}
	for range 6 {
		s.step(t)
	}
	issuers := map[string]bool{}
	for step := range 900 {
		switch step % 211 {
		case 50:
			s.secret = nil
		case 150:
			s.secret[secretKeyPrivateKey] = []byte("damaged")
		}
		s.step(t)
		for _, replica := range s.replicas {
			leaf := replica.leaf.Leaf
			issuers[leaf.Issuer.CommonName] = true
			for behind := range 4 {
				// Verifying is slow, and most steps leave caBundle as it was.
				if behind > 0 && slices.EqualFunc(s.caBundle(behind), s.caBundle(behind-1), (*x509.Certificate).Equal) {
					continue
				}
				err := verify(leaf, s.caBundle(behind), testHosts[0], s.now)
				require.NoError(t, err, "step %d, API server %d s behind", step, behind)
			}
		}
		require.LessOrEqual(t, len(s.caBundle(0)), 3, "old CAs must be retired")
	}
	assert.Greater(t, len(issuers), 10)
}

func TestExpiredCAIsReplaced(t *testing.T) {
	expired := newTestCASet(t, testTime.Add(-2*time.Hour), time.Hour)
	r := rotation{schedule: certs.Schedule{CALifetime: time.Hour}}

	update, err := r.nextSecretUpdate(expired, expired.bundle, testTime)

	require.NoError(t, err)
	assert.Equal(t, "the CA is past two thirds of its lifetime, so a new CA is added", update.reason)
	assert.Equal(t, bundle{update.content.newest.cert}, update.content.bundle)
}

func TestAStartingReplicaKeepsThePublishedCAs(t *testing.T) {
	published := newTestCASet(t, testTime, time.Hour).bundle
	r := rotation{schedule: testSchedule}

	update, err := r.nextSecretUpdate(caSet{}, published, testTime)

	require.NoError(t, err)
	assert.Equal(t, "the Secret holds no usable CA, so a new CA is added", update.reason)
	assert.Equal(t, bundle{published[0], update.content.newest.cert}, update.content.bundle)
}

func TestWhenALeafIsTrusted(t *testing.T) {
	tests := []struct {
		name         string
		wroteSecret  bool
		caAge        time.Duration
		publishedFor time.Duration
		want         bool
	}{
		{name: "just published", wroteSecret: true, publishedFor: 0, want: false},
		{name: "the replica that wrote the CA", wroteSecret: true, publishedFor: time.Second, want: true},
		{name: "another replica waits", publishedFor: 4 * time.Second, want: false},
		{name: "another replica after the delay", publishedFor: 5 * time.Second, want: true},
		{name: "an established CA", caAge: time.Minute, publishedFor: time.Second, want: true},
		{name: "a CA from a clock that is ahead", caAge: -time.Minute, publishedFor: 5 * time.Second, want: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			stored := newTestCASet(t, testTime.Add(-test.caAge), time.Hour)
			r := rotation{schedule: testSchedule, wroteSecret: test.wroteSecret}
			r.observe(stored, stored.bundle, testTime)
			_, err := r.renewLeaf(testHosts, testTime)
			require.NoError(t, err)

			assert.Equal(t, test.want, r.isLeafTrusted(testTime.Add(test.publishedFor)))
		})
	}
}

func TestWhenALeafIsRenewed(t *testing.T) {
	tests := []struct {
		name       string
		caLifetime time.Duration
		hosts      []string
		elapsed    time.Duration
		want       bool
	}{
		{name: "early in its lifetime", caLifetime: time.Hour, hosts: testHosts, elapsed: 11 * time.Second},
		{name: "after two thirds", caLifetime: time.Hour, hosts: testHosts, elapsed: 12 * time.Second, want: true},
		{name: "for other hosts", caLifetime: time.Hour, hosts: []string{"other.test.svc"}, want: true},
		{name: "for no hosts", caLifetime: time.Hour},
		{name: "when it ends with its CA", caLifetime: 10 * time.Second, hosts: testHosts, elapsed: 8 * time.Second},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := rotation{schedule: testSchedule, known: newTestCASet(t, testTime, test.caLifetime)}
			_, err := r.renewLeaf(testHosts, testTime)
			require.NoError(t, err)

			renewed, err := r.renewLeaf(test.hosts, testTime.Add(test.elapsed))

			require.NoError(t, err)
			assert.Equal(t, test.want, renewed)
		})
	}
}
