//go:build compat

package compat

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// replaceServer stops the running server, and starts that of a tree with the arguments, ConfigMaps and
// ServiceAccount of the installed Deployment. testenv's StartServer runs only the current tree's.
func (r *release) replaceServer(t *testing.T, tr tree) {
	t.Helper()
	program := tr.build(t, "./server")
	r.server.Kill()

	deployment, err := r.AppsV1().Deployments(releaseNamespace).Get(t.Context(), releaseName, metav1.GetOptions{})
	require.NoError(t, err)
	pod := deployment.Spec.Template.Spec
	container := pod.Containers[0]

	root := t.TempDir()
	r.mountConfigMaps(t, pod, root)
	kubeconfig := filepath.Join(root, "kubeconfig")
	require.NoError(t, r.WriteKubeconfigFor(t.Context(), releaseNamespace, pod.ServiceAccountName, kubeconfig))

	healthAddress := testenv.FreeAddress()
	loopbackAddresses := map[string]string{
		"--webhook-bind-address":      r.address,
		"--health-probe-bind-address": healthAddress,
		"--metrics-bind-address":      testenv.FreeAddress(),
	}
	args := []string{"--kubeconfig=" + kubeconfig}
	for _, arg := range container.Args {
		flag, value, _ := strings.Cut(arg, "=")
		if address, ok := loopbackAddresses[flag]; ok {
			arg = flag + "=" + address
		} else if filepath.IsAbs(value) {
			arg = flag + "=" + filepath.Join(root, value)
		}
		args = append(args, arg)
	}

	r.server, err = r.Start(tr.name+"-server", program, args...)
	require.NoError(t, err)
	t.Cleanup(r.server.Kill)

	readinessURL := "http://" + healthAddress + container.ReadinessProbe.HTTPGet.Path
	require.NoError(t, r.server.Await(t.Context(), func() error { return probe(readinessURL) }))
}

// mountConfigMaps writes each ConfigMap of the Pod to its mount path under root.
func (r *release) mountConfigMaps(t *testing.T, pod corev1.PodSpec, root string) {
	t.Helper()
	configMapNames := map[string]string{}
	for _, volume := range pod.Volumes {
		require.NotNil(t, volume.ConfigMap, "volume %s is not a ConfigMap", volume.Name)
		configMapNames[volume.Name] = volume.ConfigMap.Name
	}

	configMaps := r.CoreV1().ConfigMaps(releaseNamespace)
	for _, mount := range pod.Containers[0].VolumeMounts {
		configMap, err := configMaps.Get(t.Context(), configMapNames[mount.Name], metav1.GetOptions{})
		require.NoError(t, err)
		folder := filepath.Join(root, mount.MountPath)
		require.NoError(t, os.MkdirAll(folder, 0o700))
		for name, content := range configMap.Data {
			require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
		}
	}
}

func probe(url string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	return nil
}
