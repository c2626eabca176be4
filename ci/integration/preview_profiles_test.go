package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

func TestPreviewEqualsTheAPIServerInEachProfile(t *testing.T) {
	t.Parallel()
	const auth = "auth: {issuer: 'https://issuer.example', routes: [{host: tool, targetAudience: tool}]}"
	tests := []struct {
		name     string
		defaults string
		// wantSidecars must be reached under both prefixes.
		wantSidecars string
	}{
		{name: "classic", defaults: "profile: classic", wantSidecars: "classic"},
		{name: "iptables", defaults: "profile: proxy-sidecar, " + auth, wantSidecars: "iptables"},
		{name: "port", defaults: "profile: proxy-sidecar, proxy: {capture: port}, " + auth, wantSidecars: "port"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			values := fmt.Sprintf("{rossoctl: {enabled: true}, featureGates: {injectTools: true}, defaults: {%s, %s}}",
				test.defaults, podgen.Extras)
			r := install(t, values)
			manifest, admitted := r.admitVariedPods(100)

			previewed := r.previewPods(manifest, values)

			require.Len(t, previewed, len(admitted), "both refuse the same Pods")
			reached := map[string]int{}
			for name, pod := range admitted {
				require.JSONEq(t, comparablePod(t, pod), comparablePod(t, previewed[name]), name)
				reached[describeInjection(pod)]++
			}
			assert.Greater(t, reached[test.wantSidecars+" by kagenti.io"], 2, reached)
			assert.Greater(t, reached[test.wantSidecars+" by rossoctl.io"], 2, reached)
		})
	}
}

// admitVariedPods returns a manifest of generated Pods, and those that the API server admits, by name.
func (r *release) admitVariedPods(count uint64) (manifest string, admitted map[string]*corev1.Pod) {
	serverDropsPodResources := before130(r.t)
	var documents strings.Builder
	admitted = map[string]*corev1.Pod{}
	for seed := range count {
		pod := podgen.New(seed).VariedPod()
		pod.Name = fmt.Sprintf("pod-%d", seed)
		if serverDropsPodResources {
			pod.Spec.Resources = nil
		}
		fmt.Fprintf(&documents, "---\n%s\n", toJSON(r.t, pod))

		result, err := r.dryRun(pod)
		if err == nil {
			admitted[pod.Name] = result
		}
	}
	return documents.String(), admitted
}

// describeInjection names the Pod's profile or capture, and the prefix by which it was selected.
func describeInjection(pod *corev1.Pod) string {
	status, err := inject.ParseStatus(pod.Annotations[names.StatusAnnotation])
	if err != nil || len(status.Sidecars) == 0 {
		return "no sidecars"
	}
	prefix := " by kagenti.io"
	if pod.Labels["kagenti.io/type"] == "" {
		prefix = " by rossoctl.io"
	}
	switch {
	case status.Profile == "":
		return "classic" + prefix
	case envOf(pod, "authbridge-proxy", "KAGENTI_PORT_CAPTURE") != "":
		return "port" + prefix
	default:
		return "iptables" + prefix
	}
}
