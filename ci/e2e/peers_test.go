//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/peers"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// This file runs the programs of make interop in Pods. The node cannot pull their images, and copying a gigabyte
// into new ones would take minutes. So the doubles' image mounts them from this machine.

// hostFolders returns the programs, their scripts, and the system libraries that they need.
func hostFolders(t testing.TB) []string {
	t.Helper()
	// Each program is at TOOLS/BUNDLE/bin/NAME.
	program, err := testenv.Kubectl.Path()
	require.NoError(t, err)
	folders := []string{filepath.Join(program, "../../.."), testenv.Path("ci", "interop", "testdata"), "/usr", "/bin", "/lib"}
	// Only some architectures keep their loader there.
	if _, err := os.Stat("/lib64"); err == nil {
		folders = append(folders, "/lib64")
	}
	return folders
}

// newPeer returns a workload that runs a command, and is ready once a GET of the path succeeds. It can write only to /tmp.
func newPeer(t testing.TB, name string, command peers.Command, healthPath string) workload {
	t.Helper()
	volumes := []corev1.Volume{{Name: "tmp"}}
	mounts := []corev1.VolumeMount{{Name: "tmp", MountPath: "/tmp"}}
	for i, folder := range hostFolders(t) {
		name := fmt.Sprint("host-", i)
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: folder, Type: new(corev1.HostPathDirectory)}}
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: source})
		mounts = append(mounts, corev1.VolumeMount{Name: name, MountPath: folder, ReadOnly: true})
	}

	var env []corev1.EnvVar
	for _, variable := range command.Env {
		name, value, _ := strings.Cut(variable, "=")
		env = append(env, corev1.EnvVar{Name: name, Value: value})
	}
	// MCP's TypeScript SDK answers 403 to the kubelet's own Host, which is the Pod's address.
	probe := fmt.Sprintf("{httpGet: {path: %s, port: http, httpHeaders: [{name: Host, value: localhost}]}, "+
		"periodSeconds: 1, failureThreshold: 600}", healthPath)
	fields := fmt.Sprintf("command: %s, env: %s, volumeMounts: %s, startupProbe: %s,",
		flowYAML(command.Args), flowYAML(env), flowYAML(mounts), probe)
	return workload{name: name, port: appPort, containerFields: fields, volumes: volumes}
}

// peerAddress is where each peer listens in its Pod.
var peerAddress = hostPort("0.0.0.0", appPort)

// keycloakName is that of Keycloak's Deployment and Service.
const keycloakName = "keycloak"

func (n *namespace) keycloakHost() string {
	return keycloakName + "." + n.name + ".svc"
}

// startKeycloak returns an empty Keycloak that Pods reach by the name of its Service.
func (n *namespace) startKeycloak() peers.Keycloak {
	n.t.Helper()
	url := httpURL(n.keycloakHost(), appPort)
	command, err := peers.KeycloakCommand(peers.KeycloakOptions{Address: peerAddress, URL: url, Dir: "/tmp"})
	require.NoError(n.t, err)
	n.apply(newPeer(n.t, keycloakName, command, "/realms/master").manifest())

	// The tests share the node's network, but not its DNS.
	address := hostPort(n.serviceIP(keycloakName), appPort)
	transport := &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		dialer := net.Dialer{Timeout: time.Second}
		return dialer.DialContext(ctx, network, address)
	}}
	keycloak := peers.Keycloak{URL: url, Client: &http.Client{Transport: transport}}
	require.NoError(n.t, testenv.Await(n.t.Context(), "Keycloak", func() error {
		return keycloak.Ready(n.t.Context())
	}))
	return keycloak
}

// runIn runs a command to its end, in the app's container of a Pod that newPeer has described.
func (n *namespace) runIn(pod corev1.Pod, command peers.Command) testenv.Output {
	return n.kubectl(slices.Concat([]string{"exec", pod.Name, "--container=app", "--", "/usr/bin/env"}, command.Env, command.Args)...)
}
