package serving

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kagenti/kagenti-webhook/server/internal/cluster"
)

const (
	trustCheckInterval = 500 * time.Millisecond
	trustCheckTimeout  = 3 * time.Second
	// maxForbiddenChecks outlasts the start of an API server, which forbids every request until it has read the roles.
	maxForbiddenChecks = 60
)

// rejectionAlerts are how crypto/tls words the alerts with which a caller rejects our certificate.
var rejectionAlerts = []string{
	"remote error: tls: bad certificate",
	"remote error: tls: expired certificate",
	"remote error: tls: unknown certificate",
	"remote error: tls: unknown certificate authority",
}

var errRejected = errors.New("a caller rejected this replica's certificate while the API server was unreachable; " +
	"restore the connection, or delete this Pod")

// RejectionCheckOptions are what a RejectionCheck depends on. All are required.
type RejectionCheckOptions struct {
	// APIServerReachable is false while this replica is cut off.
	APIServerReachable func() bool
	GetCertificate     func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	Configurations     cluster.ConfigurationClient
	ConfigurationName  string
}

// RejectionCheck is a readiness check that fails for a replica that has missed a change of CA.
//
// It needs two signs at once. Being cut off is not enough, because an outage of the API server cuts
// off every replica. A rejected handshake is not enough, because anyone can reject one. Someone who
// does so during an outage is overruled by caBundle as soon as that can be read again.
type RejectionCheck struct {
	options  RejectionCheckOptions
	rejected atomic.Bool
	// loggedMismatch keeps a lasting mismatch with caBundle from being logged at every check. Only Start uses it.
	loggedMismatch bool
	// forbiddenChecks counts the checks in a row that could not read caBundle. Only Start uses it.
	forbiddenChecks int
}

// NewRejectionCheck returns a check that passes until it sees a rejection.
func NewRejectionCheck(options RejectionCheckOptions) *RejectionCheck {
	return &RejectionCheck{options: options}
}

// Write takes one line of an http.Server's error log, the only place where net/http reports a failed handshake.
func (c *RejectionCheck) Write(line []byte) (int, error) {
	if c.options.APIServerReachable() || !isRejection(line) {
		return len(line), nil
	}
	wasRejected := c.rejected.Swap(true)
	if !wasRejected {
		slog.Error("this replica is not ready", "error", errRejected)
	}
	return len(line), nil
}

func isRejection(line []byte) bool {
	line = bytes.TrimSpace(line)
	return slices.ContainsFunc(rejectionAlerts, func(alert string) bool {
		return bytes.HasSuffix(line, []byte(alert))
	})
}

// Ready fails from a rejection until this replica has caught up.
func (c *RejectionCheck) Ready() error {
	if c.rejected.Load() {
		return errRejected
	}
	return nil
}

// Start withdraws each rejection once the certificate is trusted, until the context ends.
func (c *RejectionCheck) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, c.withdrawIfTrusted, trustCheckInterval)
	return nil
}

func (c *RejectionCheck) withdrawIfTrusted(ctx context.Context) {
	if !c.rejected.Load() || !c.options.APIServerReachable() {
		return
	}
	if c.hasCaughtUp(ctx) {
		c.rejected.Store(false)
		c.loggedMismatch = false
		c.forbiddenChecks = 0
		slog.Info("this replica has caught up with caBundle")
	}
}

// hasCaughtUp compares the certificate with the current caBundle. Being connected does not
// show that, since the kubelet can take a minute more to update mounted files.
func (c *RejectionCheck) hasCaughtUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, trustCheckTimeout)
	defer cancel()
	configuration, err := c.options.Configurations.Get(ctx, c.options.ConfigurationName, metav1.GetOptions{})
	// Where there will never be a caBundle to compare with, a rejection must not outlast the outage.
	if apierrors.IsForbidden(err) {
		c.forbiddenChecks++
		return c.forbiddenChecks >= maxForbiddenChecks
	}
	c.forbiddenChecks = 0
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	published := publishedCAs(configuration)
	if len(published) == 0 {
		// The API server then uses its system's roots, which are unknown here.
		return true
	}
	served, err := c.options.GetCertificate(nil)
	if err != nil {
		return false
	}
	trusted := published.trusts(served)
	if !trusted && !c.loggedMismatch {
		c.loggedMismatch = true
		slog.Warn("caBundle does not verify this replica's certificate, " +
			"so the replica stays unready until the certificate is renewed")
	}
	return trusted
}

// trusts is true when the certificate is valid now, and its chain leads to one of the bundle's CAs.
func (b bundle) trusts(served *tls.Certificate) bool {
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	for _, ca := range b {
		options.Roots.AddCert(ca)
	}
	for _, der := range served.Certificate[1:] {
		intermediate, err := x509.ParseCertificate(der)
		if err != nil {
			return false
		}
		options.Intermediates.AddCert(intermediate)
	}
	_, err := served.Leaf.Verify(options)
	return err == nil
}
