package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applyadmissionv1 "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kagenti/kagenti-webhook/server/internal/follow"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
	"github.com/kagenti/kagenti-webhook/server/schedule"
)

const (
	fieldManager = "kagenti-webhook"
	// claimAnnotation on the webhook configuration names the CA Secret. Without it
	// we write nothing, so old replicas never fight a new certificate source.
	claimAnnotation = "kagenti.io/ca-from-secret"
	writeTimeout    = 5 * time.Second
)

type builtIn struct {
	client            kubernetes.Interface
	secretName        types.NamespacedName
	configurationName string
	secret            *follow.Copy[*corev1.Secret]
	configuration     *follow.Copy[*admissionv1.MutatingWebhookConfiguration]
	changed           chan struct{}

	rotation rotation
	leaf     atomic.Pointer[tls.Certificate]
	ready    atomic.Bool
	problem  atomic.Pointer[string]
}

// BuiltIn keeps a CA in one Secret and its certificate in the configuration's
// caBundle, and signs this replica's certificate in memory.
func BuiltIn(client kubernetes.Interface, secret types.NamespacedName, configuration string, lifetimes schedule.Schedule) Source {
	b := &builtIn{
		client: client, secretName: secret, configurationName: configuration,
		changed: make(chan struct{}, 1), rotation: rotation{Schedule: lifetimes},
	}
	wake := func() {
		select {
		case b.changed <- struct{}{}:
		default:
		}
	}
	b.secret = follow.New[*corev1.Secret](client.CoreV1().Secrets(secret.Namespace),
		follow.Options{What: "Secret " + secret.String(), Name: secret.Name, Changed: wake})
	b.configuration = follow.New[*admissionv1.MutatingWebhookConfiguration](client.AdmissionregistrationV1().MutatingWebhookConfigurations(),
		follow.Options{What: "MutatingWebhookConfiguration " + configuration, Name: configuration, Changed: wake})
	b.problem.Store(new(""))
	metrics.BundleWrites.WithLabelValues("written")
	metrics.BundleWrites.WithLabelValues("error")
	return b
}

func (b *builtIn) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if leaf := b.leaf.Load(); leaf != nil {
		return leaf, nil
	}
	return nil, errors.New("no serving certificate yet")
}

// Ready stays nil once it has been: taking every replica out of service would
// turn a short fault in caBundle into a longer one.
func (b *builtIn) Ready() error {
	if b.ready.Load() {
		return nil
	}
	return fmt.Errorf("caBundle does not trust this replica yet %s", *b.problem.Load())
}

func (b *builtIn) Start(ctx context.Context) error {
	go b.secret.Run(ctx)
	go b.configuration.Run(ctx)
	// Whoever overwrites caBundle in a loop must not draw us into a faster one.
	const breather = 50 * time.Millisecond
	ticker := time.NewTicker(min(time.Second/2, b.rotation.Overlap/10))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		case <-b.changed:
		}
		if b.secret.Synced() && b.configuration.Synced() {
			b.report(b.reconcile(ctx, time.Now()))
			time.Sleep(breather)
		}
	}
}

func (b *builtIn) report(err error) {
	// A conflict means that another replica wrote first; the watch brings its result.
	if apierrors.IsConflict(err) || errors.Is(err, context.Canceled) {
		return
	}
	problem := ""
	if err != nil {
		problem = "(" + err.Error() + ")"
	}
	if previous := b.problem.Swap(&problem); err != nil && *previous != problem {
		slog.Warn("cannot maintain the built-in CA; retrying", "error", err)
	}
}

func (b *builtIn) reconcile(ctx context.Context, now time.Time) error {
	secret, configuration := b.secret.Only(), b.configuration.Only()
	var stored trust
	if secret != nil {
		stored = parseTrust(secret.Data)
	}
	hosts, published := b.rotation.hosts, bundle(nil)
	if configuration != nil {
		hosts, published = hostsOf(configuration), trustedByAll(configuration)
	}
	b.rotation.observe(stored, published, now)
	if err := b.serve(hosts, now); err != nil {
		return err
	}

	wanted := b.rotation.known.bundle.encode()
	synced := configuration != nil && len(wanted) > 0 && !slices.ContainsFunc(configuration.Webhooks,
		func(w admissionv1.MutatingWebhook) bool { return !bytes.Equal(w.ClientConfig.CABundle, wanted) })
	metrics.SetBool(metrics.BundleSynced.WithLabelValues(), synced)
	switch {
	case configuration == nil:
		return fmt.Errorf("MutatingWebhookConfiguration %s does not exist", b.configurationName)
	case configuration.Annotations[claimAnnotation] != b.secretName.String():
		return fmt.Errorf("MutatingWebhookConfiguration %s is not annotated %s: %s", b.configurationName, claimAnnotation, b.secretName)
	}

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	next, reason, err := b.rotation.nextSecret(stored, published, now)
	switch {
	case err != nil:
		return err
	case reason != "":
		return b.store(ctx, secret, configuration, next, reason)
	case !synced:
		return b.publish(ctx, secret, configuration, wanted)
	}
	return nil
}

func (b *builtIn) serve(hosts []string, now time.Time) error {
	renewed, err := b.rotation.renewLeaf(hosts, now)
	if renewed {
		leaf, ca := b.rotation.leaf, b.rotation.signer.cert
		b.leaf.Store(leaf)
		recordValidity("serving", leaf.Leaf)
		recordValidity("ca", ca)
		slog.Info("serving certificate issued", "issuer", ca.Subject.CommonName, "hosts", hosts, "expires", leaf.Leaf.NotAfter)
	}
	if b.rotation.trusted(now) {
		b.ready.Store(true)
	}
	return err
}

// store writes over the version of the Secret that we decided from, so that of
// several replicas exactly one succeeds.
func (b *builtIn) store(ctx context.Context, secret *corev1.Secret, owner *admissionv1.MutatingWebhookConfiguration, next trust, reason string) error {
	secrets := b.client.CoreV1().Secrets(b.secretName.Namespace)
	if secret == nil {
		// RBAC can limit an apply to one name, but not a create. The Secret starts
		// empty, and is owned so that it still goes when the chart is uninstalled.
		_, err := secrets.Apply(ctx, applycorev1.Secret(b.secretName.Name, b.secretName.Namespace).WithOwnerReferences(
			applymetav1.OwnerReference().WithAPIVersion(admissionv1.SchemeGroupVersion.String()).
				WithKind("MutatingWebhookConfiguration").WithName(owner.Name).WithUID(owner.UID),
		), metav1.ApplyOptions{FieldManager: fieldManager})
		return err
	}
	data, err := next.secretData()
	if err != nil {
		return err
	}
	secret = secret.DeepCopy()
	secret.Data = data
	if _, err := secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager}); err != nil {
		return err
	}
	b.rotation.madeCA = true
	slog.Info("CA Secret written", "reason", reason, "newest", next.newest.cert.Subject.CommonName, "trusted", len(next.bundle))
	return nil
}

// publish patches caBundle and nothing else, so Helm and Argo CD keep every other field.
func (b *builtIn) publish(ctx context.Context, secret *corev1.Secret, configuration *admissionv1.MutatingWebhookConfiguration, caBundle []byte) error {
	// The two watches are not in step: caBundle may differ because our Secret is the stale one.
	latest, err := b.client.CoreV1().Secrets(secret.Namespace).Get(ctx, secret.Name, metav1.GetOptions{})
	if err != nil || latest.ResourceVersion != secret.ResourceVersion {
		return err
	}
	change := applyadmissionv1.MutatingWebhookConfiguration(configuration.Name).WithResourceVersion(configuration.ResourceVersion)
	for _, webhook := range configuration.Webhooks {
		change.WithWebhooks(applyadmissionv1.MutatingWebhook().WithName(webhook.Name).
			WithClientConfig(applyadmissionv1.WebhookClientConfig().WithCABundle(caBundle...)))
	}
	patch, err := json.Marshal(change)
	if err != nil {
		return err
	}
	_, err = b.client.AdmissionregistrationV1().MutatingWebhookConfigurations().Patch(ctx, configuration.Name,
		types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	switch {
	case err == nil:
		metrics.BundleWrites.WithLabelValues("written").Inc()
		slog.Info("caBundle written", "configuration", configuration.Name)
	case !apierrors.IsConflict(err):
		metrics.BundleWrites.WithLabelValues("error").Inc()
	}
	return err
}

// hostsOf returns the names that the API server will check our certificate against.
func hostsOf(configuration *admissionv1.MutatingWebhookConfiguration) (hosts []string) {
	for _, webhook := range configuration.Webhooks {
		if service := webhook.ClientConfig.Service; service != nil {
			hosts = append(hosts, service.Name+"."+service.Namespace+".svc")
		} else if address, err := url.Parse(*webhook.ClientConfig.URL); err == nil {
			hosts = append(hosts, address.Hostname())
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func trustedByAll(configuration *admissionv1.MutatingWebhookConfiguration) (common bundle) {
	for i, webhook := range configuration.Webhooks {
		own := parseBundle(webhook.ClientConfig.CABundle)
		if i == 0 {
			common = own
		}
		common = common.within(own)
	}
	return common
}
