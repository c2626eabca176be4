package serving

import (
	"context"
	"crypto/ecdsa"
	"encoding/json"
	"log/slog"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/keyutil"
)

// The keys of the CA Secret.
const (
	// secretKeyBundle holds every trusted CA.
	secretKeyBundle = "ca.crt"
	// secretKeyPrivateKey holds the private key of the last one.
	secretKeyPrivateKey = "ca.key"
)

// caSet is the content of the CA Secret.
type caSet struct {
	bundle bundle
	// newest is the last CA of the bundle, with its key. It is nil when the Secret is empty or damaged.
	newest *authority
}

// parseCASet reads as much of the Secret's data as is usable.
func parseCASet(data map[string][]byte) caSet {
	set := caSet{bundle: parseBundle(data[secretKeyBundle])}
	if len(set.bundle) == 0 {
		return set
	}
	parsedKey, err := keyutil.ParsePrivateKeyPEM(data[secretKeyPrivateKey])
	if err != nil {
		return set
	}
	key, isECDSA := parsedKey.(*ecdsa.PrivateKey)
	last := set.bundle[len(set.bundle)-1]
	if isECDSA && last.IsCA && key.PublicKey.Equal(last.PublicKey) {
		set.newest = &authority{cert: last, key: key}
	}
	return set
}

func (s caSet) secretData() (map[string][]byte, error) {
	key, err := keyutil.MarshalPrivateKeyToPEM(s.newest.key)
	if err != nil {
		return nil, err
	}
	return map[string][]byte{secretKeyBundle: s.bundle.encodePEM(), secretKeyPrivateKey: key}, nil
}

// createEmptySecret uses an apply, which RBAC can limit to one name, unlike a create.
// The webhook configuration owns the Secret, so that it goes when the chart is uninstalled.
func (s *builtInSource) createEmptySecret(ctx context.Context, owner *webhookConfiguration) error {
	ownerReference := metav1.OwnerReference{
		APIVersion: admissionregistrationv1.SchemeGroupVersion.String(),
		Kind:       "MutatingWebhookConfiguration",
		Name:       owner.Name,
		UID:        owner.UID,
	}
	secret := metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       s.secretName.Namespace,
			Name:            s.secretName.Name,
			OwnerReferences: []metav1.OwnerReference{ownerReference},
		},
	}
	patch, err := json.Marshal(secret)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager}
	_, err = s.secrets.Patch(ctx, s.secretName.Name, types.ApplyPatchType, patch, options)
	return err
}

// updateSecret writes over the version of the Secret that the update was decided
// from, so that of several replicas exactly one succeeds.
func (s *builtInSource) updateSecret(ctx context.Context, secret *corev1.Secret, update *secretUpdate) error {
	data, err := update.content.secretData()
	if err != nil {
		return err
	}
	secret = secret.DeepCopy()
	secret.Data = data
	if _, err := s.secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager}); err != nil {
		return err
	}

	s.rotation.wroteSecret = true
	slog.Info("CA Secret written",
		"reason", update.reason,
		"newest", update.content.newest.cert.Subject.CommonName,
		"trusted", len(update.content.bundle))
	return nil
}
