package testenv

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// container gives a local process what a kubelet gives a Pod's container: its variables and its volumes.
type container struct {
	cluster *Cluster
	pod     corev1.Pod
	spec    corev1.Container
	// rootDir stands in for the container's file system.
	rootDir string
	env     environment
	// mounted has the files that were last written to each mount path.
	mounted map[string]files
}

// newContainer writes the container's volumes to a new directory, and resolves its variables.
func (p *ControlPlane) newContainer(ctx context.Context, pod corev1.Pod, spec corev1.Container) (*container, error) {
	rootDir, err := os.MkdirTemp(p.Dir, spec.Name+"-")
	if err != nil {
		return nil, err
	}
	c := &container{cluster: p.Cluster, pod: pod, spec: spec, rootDir: rootDir, mounted: map[string]files{}}
	if err := c.SyncVolumes(ctx); err != nil {
		return nil, err
	}
	c.env, err = c.resolveEnv(ctx)
	return c, err
}

// environment holds variables by name.
type environment map[string]string

var escapeOrReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand does what the kubelet does to a value or an argument: $$ becomes $, and $(NAME) the variable, if there is one.
func (e environment) expand(text string) string {
	return escapeOrReference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, exists := e[match[len("$("):len(match)-len(")")]]; exists {
			return value
		}
		return match
	})
}

// resolveEnv goes in the order of the spec, since a value can refer only to the variables before it.
func (c *container) resolveEnv(ctx context.Context) (environment, error) {
	apiServer, err := url.Parse(c.cluster.Config.Host)
	if err != nil {
		return nil, err
	}
	env := environment{"KUBERNETES_SERVICE_HOST": apiServer.Hostname(), "KUBERNETES_SERVICE_PORT": apiServer.Port()}
	for _, source := range c.spec.EnvFrom {
		found, err := c.envFrom(ctx, source)
		if err != nil {
			return nil, fmt.Errorf("envFrom: %w", err)
		}
		for key, value := range found {
			env[source.Prefix+key] = string(value)
		}
	}
	for _, variable := range c.spec.Env {
		if variable.ValueFrom == nil {
			env[variable.Name] = env.expand(variable.Value)
			continue
		}
		value, err := c.valueFrom(ctx, variable.ValueFrom)
		if err != nil && isOptional(variable.ValueFrom) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("variable %s: %w", variable.Name, err)
		}
		env[variable.Name] = value
	}
	return env, nil
}

func (c *container) envFrom(ctx context.Context, source corev1.EnvFromSource) (files, error) {
	if source.SecretRef != nil {
		found, err := c.secretFiles(ctx, source.SecretRef.Name)
		return found, unlessOptional(err, source.SecretRef.Optional)
	}
	found, err := c.configMapFiles(ctx, source.ConfigMapRef.Name, nil)
	return found, unlessOptional(err, source.ConfigMapRef.Optional)
}

func isOptional(source *corev1.EnvVarSource) bool {
	if source.SecretKeyRef != nil {
		return ptr.Deref(source.SecretKeyRef.Optional, false)
	}
	return source.ConfigMapKeyRef != nil && ptr.Deref(source.ConfigMapKeyRef.Optional, false)
}

func (c *container) valueFrom(ctx context.Context, source *corev1.EnvVarSource) (string, error) {
	switch {
	case source.FieldRef != nil:
		return c.podField(source.FieldRef.FieldPath)
	case source.ResourceFieldRef != nil && source.ResourceFieldRef.Resource == "limits.memory":
		return strconv.FormatInt(c.spec.Resources.Limits.Memory().Value(), 10), nil
	case source.ResourceFieldRef != nil && source.ResourceFieldRef.Resource == "limits.cpu":
		// Value rounds up, as a kubelet does.
		return strconv.FormatInt(c.spec.Resources.Limits.Cpu().Value(), 10), nil
	case source.ConfigMapKeyRef != nil:
		selector := source.ConfigMapKeyRef
		found, err := c.configMapFiles(ctx, selector.Name, []corev1.KeyToPath{{Key: selector.Key, Path: selector.Key}})
		return string(found[selector.Key]), err
	case source.SecretKeyRef != nil:
		selector := source.SecretKeyRef
		found, err := c.secretFiles(ctx, selector.Name)
		if _, exists := found[selector.Key]; err == nil && !exists {
			err = fmt.Errorf("there is no key %s in Secret %s", selector.Key, selector.Name)
		}
		return string(found[selector.Key]), err
	}
	return "", fmt.Errorf("testenv does not know the source %v", source)
}

// podField reads the downward API. A missing annotation is empty, as with a kubelet.
func (c *container) podField(fieldPath string) (string, error) {
	if key, isAnnotation := strings.CutPrefix(fieldPath, "metadata.annotations['"); isAnnotation {
		return c.pod.Annotations[strings.TrimSuffix(key, "']")], nil
	}
	switch fieldPath {
	case "metadata.namespace":
		return c.pod.Namespace, nil
	case "metadata.name":
		return c.pod.Name, nil
	case "status.podIP", "status.podIPs":
		return loopback, nil
	}
	return "", fmt.Errorf("testenv does not know the field %s", fieldPath)
}

// checkReadiness runs the container's readiness probe once, against the HOST:PORT that stands in for its port.
func (c *container) checkReadiness(address string) error {
	_, err := httpGet("http://" + address + c.spec.ReadinessProbe.HTTPGet.Path)
	return err
}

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
