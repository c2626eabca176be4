package testenv

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// File returns where a path inside the container lies on this machine.
func (s *Server) File(path string) string {
	return filepath.Join(s.rootDir, path)
}

// SyncVolumes copies the ConfigMaps, Secrets and annotations to their mounts, as a kubelet does periodically.
func (s *Server) SyncVolumes(ctx context.Context) error {
	for _, mount := range s.container().VolumeMounts {
		files, err := s.volumeFiles(ctx, mount.Name)
		if err != nil {
			return err
		}
		for name, content := range files {
			if err := s.WriteFile(filepath.Join(mount.MountPath, name), content); err != nil {
				return err
			}
		}
	}
	return nil
}

// WriteFile replaces a mounted file atomically, so that the server never reads half of it.
func (s *Server) WriteFile(path string, content []byte) error {
	destination := s.File(path)
	if err := os.MkdirAll(filepath.Dir(destination), 0o700); err != nil {
		return err
	}
	temporary := destination + ".new"
	if err := os.WriteFile(temporary, content, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, destination)
}

// volumeFiles returns the content of each file in a volume, by file name.
func (s *Server) volumeFiles(ctx context.Context, volumeName string) (map[string][]byte, error) {
	for _, volume := range s.pod.Spec.Volumes {
		if volume.Name != volumeName {
			continue
		}
		if volume.Secret != nil {
			return s.secretFiles(ctx, volume.Secret.SecretName)
		}
		if volume.ConfigMap != nil {
			return s.configMapFiles(ctx, volume.ConfigMap.Name)
		}
		if volume.DownwardAPI != nil {
			return s.annotationFiles(volume.DownwardAPI.Items)
		}
	}
	return nil, fmt.Errorf("volume %s is not a ConfigMap, a Secret or a downwardAPI volume", volumeName)
}

var annotationFieldPath = regexp.MustCompile(`^metadata\.annotations\['(.+)'\]$`)

// annotationFiles gives an empty file for a missing annotation, as a kubelet does.
func (s *Server) annotationFiles(items []corev1.DownwardAPIVolumeFile) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, item := range items {
		if item.FieldRef == nil || !annotationFieldPath.MatchString(item.FieldRef.FieldPath) {
			return nil, fmt.Errorf("downwardAPI file %s is not an annotation", item.Path)
		}
		key := annotationFieldPath.ReplaceAllString(item.FieldRef.FieldPath, "$1")
		files[item.Path] = []byte(s.pod.Annotations[key])
	}
	return files, nil
}

func (s *Server) secretFiles(ctx context.Context, name string) (map[string][]byte, error) {
	secret, err := s.cluster.CoreV1().Secrets(s.pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return secret.Data, nil
}

func (s *Server) configMapFiles(ctx context.Context, name string) (map[string][]byte, error) {
	configMap, err := s.cluster.CoreV1().ConfigMaps(s.pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for key, text := range configMap.Data {
		files[key] = []byte(text)
	}
	return files, nil
}
