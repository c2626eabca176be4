package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// renderObject decodes the one object of a template.
func renderObject[T any](t *testing.T, values, templateFile string) T {
	t.Helper()
	output := render(t, testenv.Helm4, values, "--show-only", "templates/"+templateFile)
	require.NoError(t, output.Err)
	var object T
	require.NoError(t, yaml.Unmarshal([]byte(output.Stdout), &object))
	return object
}

// Flux adds the Git revision to the chart's version. That must change neither the image nor the Pods' labels.
func TestTheChartsVersionDoesNotReachTheObjects(t *testing.T) {
	t.Parallel()
	const version = "9.8.7+0a1b2c3d4e5f"
	for _, helm := range supportedHelmVersions {
		t.Run(helm.Bundle, func(t *testing.T) {
			dir := t.TempDir()
			client := testenv.Offline(dir)
			packaged := client.Run(t.Context(), helm, "package", testenv.Path("chart"), "--version", version, "-d", dir)
			require.NoError(t, packaged.Err)
			archive := filepath.Join(dir, "kagenti-webhook-"+version+".tgz")

			output := client.Run(t.Context(), helm, "template", "kagenti-webhook", archive,
				"--namespace", "kagenti-webhook-system", "--kube-version", "1.34.0")

			require.NoError(t, output.Err)
			assert.Equal(t, render(t, helm, "").Stdout, output.Stdout)
		})
	}
}

func TestWhatHelmKeepsIsNotPruned(t *testing.T) {
	t.Parallel()
	objects, err := testenv.ParseManifest(render(t, testenv.Helm4, "namespace: {create: true}").Stdout)
	require.NoError(t, err)

	var keptKinds []string
	for _, object := range objects {
		annotations := object.GetAnnotations()
		if annotations["helm.sh/resource-policy"] != "keep" {
			continue
		}
		kind := object.GetKind()
		keptKinds = append(keptKinds, kind)
		assert.Equal(t, "Prune=false,Delete=false", annotations["argocd.argoproj.io/sync-options"], kind)
		assert.Equal(t, "disabled", annotations["kustomize.toolkit.fluxcd.io/prune"], kind)
	}
	assert.ElementsMatch(t, []string{"CustomResourceDefinition", "Namespace"}, keptKinds)
}

func TestTheChartAndValidateAgreeOnCertManagersLifetimes(t *testing.T) {
	t.Parallel()
	cluster := offline(t)
	tests := []struct {
		name      string
		issuer    string
		tls       string
		wantError bool
	}{
		{name: "the defaults"},
		{name: "longer than the CA", tls: "caLifetime: 720h, leafLifetime: 2160h", wantError: true},
		{name: "exactly half", tls: "caLifetime: 180m, leafLifetime: 1.5h", wantError: true},
		{name: "just under half", tls: "caLifetime: 3h0.5s, leafLifetime: 1h30m"},
		{name: "the user's own CA", issuer: "create: false, name: mine", tls: "leafLifetime: 9000h"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			values := fmt.Sprintf("{certManager: {enabled: true, issuer: {%s}}, tls: {%s}}", test.issuer, test.tls)

			findings, output := kagenti(t, cluster, "validate", "-f", tempFile(t, values))
			assert.Equal(t, test.wantError, output.ExitCode != 0, findings)

			for _, helm := range supportedHelmVersions {
				err := render(t, helm, values).Err
				if test.wantError {
					assert.ErrorContains(t, err, "is not under half of tls.caLifetime", helm.Bundle)
				} else {
					assert.NoError(t, err, helm.Bundle)
				}
			}
		})
	}
}

// certManagerCertificate holds the fields of a Certificate that the tests read.
type certManagerCertificate struct {
	Spec struct {
		DNSNames    []string
		IPAddresses []string
		IssuerRef   map[string]string
	}
}

func TestTheCertificateCoversTheWebhooksURL(t *testing.T) {
	t.Parallel()
	const service = "kagenti-webhook.kagenti-webhook-system.svc"
	tests := []struct {
		name      string
		url       string
		wantNames []string
		wantIPs   []string
	}{
		{name: "no URL", wantNames: []string{service}},
		{name: "DNS name", url: "https://Hook.example:9443/a", wantNames: []string{service, "hook.example"}},
		{name: "IPv4", url: "https://127.0.0.1", wantNames: []string{service}, wantIPs: []string{"127.0.0.1"}},
		{name: "IPv6", url: "https://[::1]:9443", wantNames: []string{service}, wantIPs: []string{"::1"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			values := fmt.Sprintf("{certManager: {enabled: true}, webhook: {url: %q}}", test.url)
			certificate := renderObject[certManagerCertificate](t, values, "cert-manager/certificate.yaml")
			assert.Equal(t, test.wantNames, certificate.Spec.DNSNames)
			assert.Equal(t, test.wantIPs, certificate.Spec.IPAddresses)
		})
	}
}

func TestOnlyAnExternalIssuerHasAKindOfItsOwn(t *testing.T) {
	t.Parallel()
	const values = "certManager: {enabled: true, issuer: {create: false, name: mine, kind: StepIssuer, group: %q}}"

	external := fmt.Sprintf(values, "issuers.example")
	certificate := renderObject[certManagerCertificate](t, external, "cert-manager/certificate.yaml")
	want := map[string]string{"group": "issuers.example", "kind": "StepIssuer", "name": "mine"}
	assert.Equal(t, want, certificate.Spec.IssuerRef)

	for _, helm := range supportedHelmVersions {
		for _, group := range []string{"", "cert-manager.io"} {
			assert.ErrorContains(t, render(t, helm, fmt.Sprintf(values, group)).Err, "/certManager/issuer/kind")
		}
	}
}

func TestTheSCCGrantsOnlyWhatTheCaptureNeeds(t *testing.T) {
	t.Parallel()
	type strategy struct {
		Type string `json:"type"`
	}
	type constraints struct {
		AllowedCapabilities []string `json:"allowedCapabilities"`
		RunAsUser           strategy `json:"runAsUser"`
		FSGroup             strategy `json:"fsGroup"`
	}
	tests := []struct {
		name             string
		defaults         string
		wantCapabilities []string
		wantRunAsUser    string
		wantFSGroup      string
	}{
		{
			name:             "capture iptables",
			defaults:         "{}",
			wantCapabilities: []string{"NET_ADMIN"},
			wantRunAsUser:    "RunAsAny",
			wantFSGroup:      "MustRunAs",
		},
		{
			name:          "capture port",
			defaults:      "{proxy: {capture: port}}",
			wantRunAsUser: "MustRunAsRange",
			wantFSGroup:   "MustRunAs",
		},
		{
			name:          "an fsGroup of zero",
			defaults:      "{proxy: {capture: port}, fsGroup: 0}",
			wantRunAsUser: "MustRunAsRange",
			wantFSGroup:   "RunAsAny",
		},
		{
			name:             "an override with capture iptables",
			defaults:         "{proxy: {capture: port}, overrides: [{name: a, namespaces: [team1], proxy: {capture: iptables}}]}",
			wantCapabilities: []string{"NET_ADMIN"},
			wantRunAsUser:    "RunAsAny",
			wantFSGroup:      "MustRunAs",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			values := fmt.Sprintf("{openshift: {agentNamespaces: [team1]}, defaults: %s}", test.defaults)
			got := renderObject[constraints](t, values, "securitycontextconstraints.yaml")
			assert.ElementsMatch(t, test.wantCapabilities, got.AllowedCapabilities)
			assert.Equal(t, test.wantRunAsUser, got.RunAsUser.Type)
			assert.Equal(t, test.wantFSGroup, got.FSGroup.Type)
		})
	}
}

func TestTheSCCAllowsTheVolumesOfOpenShiftsRestrictedSCC(t *testing.T) {
	t.Parallel()
	type constraints struct{ Volumes []string }
	got := renderObject[constraints](t, "openshift: {agentNamespaces: [team1]}", "securitycontextconstraints.yaml")
	want := []string{
		"configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image",
		"persistentVolumeClaim", "projected", "secret",
	}
	assert.Equal(t, want, got.Volumes)
}

func TestTheManualsNetworkPolicyAllowsKonnectivity(t *testing.T) {
	t.Parallel()
	var values string
	for _, example := range manualExamples(t, "yaml") {
		if strings.Contains(example.Code, "webhookFrom") {
			values = example.Code
		}
	}
	policy := renderObject[networkingv1.NetworkPolicy](t, values, "networkpolicy.yaml")

	kubeSystem := &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": "kube-system"}}
	labelOnPlatform := map[string]string{"GKE": "k8s-app", "AKS": "app"}
	for platform, label := range labelOnPlatform {
		want := networkingv1.NetworkPolicyPeer{
			NamespaceSelector: kubeSystem,
			PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{label: "konnectivity-agent"}},
		}
		assert.Contains(t, policy.Spec.Ingress[0].From, want, platform)
	}
}
