package testenv

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// File returns where a path inside the container lies on this machine.
func (c *container) File(path string) string {
	return filepath.Join(c.rootDir, path)
}

// SyncVolumes writes the files of each mounted volume, as a kubelet does periodically.
func (c *container) SyncVolumes(ctx context.Context) error {
	for _, mount := range c.spec.VolumeMounts {
		found, err := c.volumeFiles(ctx, mount.Name)
		if err != nil {
			return fmt.Errorf("volume %s: %w", mount.Name, err)
		}
		for name, content := range found {
			if err := c.WriteFile(filepath.Join(mount.MountPath, name), content); err != nil {
				return err
			}
		}
		for name := range c.mounted[mount.MountPath] {
			if _, isKept := found[name]; !isKept {
				_ = os.Remove(c.File(filepath.Join(mount.MountPath, name))) // A test may have removed it.
			}
		}
		c.mounted[mount.MountPath] = found
	}
	return nil
}

// WriteFile replaces a mounted file atomically, so that the program never reads half of it.
func (c *container) WriteFile(path string, content []byte) error {
	destination := c.File(path)
	if err := os.MkdirAll(filepath.Dir(destination), 0o700); err != nil {
		return err
	}
	temporary := destination + ".new"
	if err := os.WriteFile(temporary, content, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, destination)
}

// files holds the content of each file in a volume, by file name.
type files map[string][]byte

func (c *container) volumeFiles(ctx context.Context, name string) (files, error) {
	// The API server accepts no mount without its volume.
	index := slices.IndexFunc(c.pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == name })
	switch volume := c.pod.Spec.Volumes[index]; {
	case volume.EmptyDir != nil:
		return nil, nil
	case volume.Secret != nil:
		return c.secretFiles(ctx, volume.Secret.SecretName)
	case volume.ConfigMap != nil:
		found, err := c.configMapFiles(ctx, volume.ConfigMap.Name, volume.ConfigMap.Items)
		return found, unlessOptional(err, volume.ConfigMap.Optional)
	case volume.DownwardAPI != nil:
		return c.downwardAPIFiles(volume.DownwardAPI.Items)
	case volume.Projected != nil:
		return c.projectedFiles(ctx, volume.Projected.Sources)
	}
	return nil, errors.New("testenv does not know its type")
}

// unlessOptional drops the error of an optional object that does not exist.
func unlessOptional(err error, optional *bool) error {
	if apierrors.IsNotFound(err) && ptr.Deref(optional, false) {
		return nil
	}
	return err
}

func (c *container) secretFiles(ctx context.Context, name string) (files, error) {
	secret, err := c.cluster.CoreV1().Secrets(c.pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return secret.Data, nil
}

// configMapFiles returns the items, or every key if there are none.
func (c *container) configMapFiles(ctx context.Context, name string, items []corev1.KeyToPath) (files, error) {
	configMap, err := c.cluster.CoreV1().ConfigMaps(c.pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		for key := range configMap.Data {
			items = append(items, corev1.KeyToPath{Key: key, Path: key})
		}
	}
	found := files{}
	for _, item := range items {
		text, exists := configMap.Data[item.Key]
		if !exists {
			return nil, fmt.Errorf("ConfigMap %s has no key %s", name, item.Key)
		}
		found[item.Path] = []byte(text)
	}
	return found, nil
}

func (c *container) downwardAPIFiles(items []corev1.DownwardAPIVolumeFile) (files, error) {
	found := files{}
	for _, item := range items {
		if item.FieldRef == nil {
			return nil, fmt.Errorf("%s is not a field of the Pod", item.Path)
		}
		value, err := c.podField(item.FieldRef.FieldPath)
		if err != nil {
			return nil, err
		}
		found[item.Path] = []byte(value)
	}
	return found, nil
}

func (c *container) projectedFiles(ctx context.Context, sources []corev1.VolumeProjection) (files, error) {
	all := files{}
	for _, source := range sources {
		var found files
		var err error
		switch {
		case source.ConfigMap != nil:
			found, err = c.configMapFiles(ctx, source.ConfigMap.Name, source.ConfigMap.Items)
		case source.ServiceAccountToken != nil:
			found, err = c.tokenFile(ctx, source.ServiceAccountToken)
		default:
			err = fmt.Errorf("testenv does not know the source %v", source)
		}
		if err != nil {
			return nil, err
		}
		maps.Copy(all, found)
	}
	return all, nil
}

func (c *container) tokenFile(ctx context.Context, source *corev1.ServiceAccountTokenProjection) (files, error) {
	var audiences []string
	seconds := int64(tokenLifetime.Seconds())
	if source.Audience != "" {
		audiences = []string{source.Audience}
		// An issuer may refuse a token that lasts longer than the Pod asked for.
		seconds = ptr.Deref(source.ExpirationSeconds, seconds)
	}
	token, err := c.cluster.tokenLasting(ctx, seconds, c.pod.Namespace, c.pod.Spec.ServiceAccountName, audiences)
	return files{source.Path: []byte(token)}, err
}
