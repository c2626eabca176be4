package serving

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/server/certs"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
	"github.com/kagenti/kagenti-webhook/server/internal/watch"
)

const (
	fieldManager = "kagenti-webhook"

	writeTimeout = 5 * time.Second
	// maxReconcileInterval bounds how late a step is taken that time alone makes due.
	maxReconcileInterval = 500 * time.Millisecond
	// minReconcileInterval limits our writes when something else overwrites caBundle in a loop.
	minReconcileInterval = 50 * time.Millisecond
)

// builtInSource carries out in the cluster what its rotation decides.
type builtInSource struct {
	secretName  types.NamespacedName
	secrets     cluster.SecretClient
	secretCache *watch.Cache[*corev1.Secret]

	configurationName     string
	configurationOptional bool
	configurations        cluster.ConfigurationClient
	configurationCache    *watch.Cache[*webhookConfiguration]

	// changed holds a signal while a change to either object awaits a reconcile.
	changed chan struct{}
	// rotation is used only by the goroutine that runs Start.
	rotation rotation

	// Handshakes and probes read these from other goroutines.
	leaf  atomic.Pointer[tls.Certificate]
	ready atomic.Bool
	// lastError is the last reconcile's error in parentheses, as Ready prints it.
	lastError atomic.Pointer[string]
}

// BuiltInOptions configure the built-in CA.
type BuiltInOptions struct {
	// Secret holds the CA.
	Secret types.NamespacedName
	// ConfigurationName names the MutatingWebhookConfiguration whose caBundle is filled.
	ConfigurationName string
	// ConfigurationOptional makes the replica ready while the configuration does not exist.
	ConfigurationOptional bool
	Schedule              certs.Schedule
	// Connection, if set, tells the watches about outages.
	Connection watch.Connection
}

// NewBuiltInSource keeps a CA in one Secret and its certificate in the configuration's
// caBundle, and signs this replica's certificate in memory.
func NewBuiltInSource(
	secrets cluster.SecretClient, configurations cluster.ConfigurationClient, options BuiltInOptions,
) Source {
	s := &builtInSource{
		secretName:            options.Secret,
		secrets:               secrets,
		configurationName:     options.ConfigurationName,
		configurationOptional: options.ConfigurationOptional,
		configurations:        configurations,
		changed:               make(chan struct{}, 1),
		rotation:              rotation{schedule: options.Schedule},
	}
	s.secretCache = watch.New[*corev1.Secret](s.secrets, watch.Options{
		Description: "Secret " + options.Secret.String(),
		Name:        options.Secret.Name,
		OnChange:    s.requestReconcile,
		Connection:  options.Connection,
	})
	s.configurationCache = watch.New[*webhookConfiguration](s.configurations, watch.Options{
		Description: "MutatingWebhookConfiguration " + options.ConfigurationName,
		Name:        options.ConfigurationName,
		OnChange:    s.requestReconcile,
		Connection:  options.Connection,
	})
	metrics.InitCounter(metrics.BundleWrites, resultWritten)
	metrics.InitCounter(metrics.BundleWrites, resultError)
	return s
}

func (s *builtInSource) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	leaf := s.leaf.Load()
	if leaf == nil {
		return nil, errors.New("no serving certificate yet")
	}
	return leaf, nil
}

// Ready stays nil once it has been: taking every replica out of service would
// turn a short fault in caBundle into a longer one.
func (s *builtInSource) Ready() error {
	if s.ready.Load() {
		return nil
	}
	lastError := ptr.Deref(s.lastError.Load(), "")
	return fmt.Errorf("caBundle does not trust this replica yet %s", lastError)
}

// Start reconciles after each change and at an interval, until the context ends.
func (s *builtInSource) Start(ctx context.Context) error {
	go s.secretCache.Run(ctx)
	go s.configurationCache.Run(ctx)

	interval := min(maxReconcileInterval, s.rotation.schedule.Overlap/10)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		case <-s.changed:
		}
		if !s.secretCache.HasSynced() || !s.configurationCache.HasSynced() {
			continue
		}
		err := s.reconcile(ctx, time.Now())
		s.recordError(err)

		select {
		case <-ctx.Done():
			return nil
		case <-time.After(minReconcileInterval):
		}
	}
}

func (s *builtInSource) requestReconcile() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// recordError keeps the result of a reconcile for Ready, and logs an error unless it repeats the last one.
func (s *builtInSource) recordError(err error) {
	// A conflict means that another replica wrote first; the watch brings its result.
	if apierrors.IsConflict(err) || errors.Is(err, context.Canceled) {
		return
	}
	if err == nil {
		s.lastError.Store(nil)
		return
	}
	message := "(" + err.Error() + ")"
	previous := s.lastError.Swap(&message)
	if previous == nil || *previous != message {
		slog.Warn("cannot maintain the built-in CA; retrying", "error", err)
	}
}

// reconcile renews this replica's certificate, and makes at most one write: to the
// Secret if that needs one, or else to caBundle. The write's event brings the next reconcile.
func (s *builtInSource) reconcile(ctx context.Context, now time.Time) error {
	cachesAreCurrent := s.secretCache.IsCurrent() && s.configurationCache.IsCurrent()
	secret := s.secretCache.Single()
	var stored caSet
	if secret != nil {
		stored = parseCASet(secret.Data)
	}
	configuration := s.configurationCache.Single()
	hosts := s.rotation.hosts
	var published bundle
	if configuration != nil {
		hosts = servingHosts(configuration)
		published = publishedCAs(configuration)
	}

	s.rotation.observe(stored, published, now)
	if err := s.updateServingCertificate(hosts, now); err != nil {
		return err
	}

	if configuration == nil && s.configurationOptional {
		// Nothing calls this replica, so there is no caBundle to wait for.
		metrics.BundleSynced.Reset()
		s.ready.Store(true)
		return nil
	}

	caBundle := s.rotation.known.bundle.encodePEM()
	caBundleSynced := hasCABundle(configuration, caBundle)
	if cachesAreCurrent {
		metrics.SetBool(metrics.BundleSynced.WithLabelValues(), caBundleSynced)
	} else {
		metrics.BundleSynced.Reset()
	}
	if err := s.checkManaged(configuration); err != nil {
		return err
	}
	update, err := s.rotation.nextSecretUpdate(stored, published, now)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	switch {
	case secret == nil:
		return s.createEmptySecret(ctx, configuration)
	case update != nil:
		return s.updateSecret(ctx, secret, update)
	case !caBundleSynced:
		return s.publishCABundle(ctx, secret, configuration, caBundle)
	default:
		return nil
	}
}

// checkManaged fails unless the configuration asks for the CA in our Secret. Otherwise
// we write nothing, so old replicas never overwrite the caBundle of a new certificate source.
func (s *builtInSource) checkManaged(configuration *webhookConfiguration) error {
	if configuration == nil {
		return fmt.Errorf("MutatingWebhookConfiguration %s does not exist", s.configurationName)
	}
	if !asksForCA(configuration, s.secretName) {
		return fmt.Errorf("MutatingWebhookConfiguration %s is not annotated %s: %s",
			s.configurationName, names.CASecretAnnotation, s.secretName)
	}
	return nil
}

// updateServingCertificate renews the certificate when that is due, and turns ready once it is trusted.
func (s *builtInSource) updateServingCertificate(hosts []string, now time.Time) error {
	renewed, err := s.rotation.renewLeaf(hosts, now)
	if renewed {
		leaf := s.rotation.leaf
		ca := s.rotation.signer.cert
		s.leaf.Store(leaf)
		recordValidity(roleServing, leaf.Leaf)
		recordValidity(roleCA, ca)
		slog.Info("serving certificate issued",
			"issuer", ca.Subject.CommonName, "hosts", hosts, "expires", leaf.Leaf.NotAfter)
	}
	if s.rotation.isLeafTrusted(now) {
		s.ready.Store(true)
	}
	return err
}
