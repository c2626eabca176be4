package testenv

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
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
