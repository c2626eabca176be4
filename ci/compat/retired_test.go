//go:build compat

package compat

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// retiredWarnings were removed on purpose: what they warned of now works, or is refused.
var retiredWarnings = []struct {
	code codes.Code
	// containers and annotations make a Pod to which 0.2.0 gives the warning under proxy-sidecar.
	containers  string
	annotations map[string]string
	// refusal is what that Pod gets when it is restored with its sidecars.
	refusal string
}{
	{
		code:       "tcp-probe",
		containers: "[{" + appFields + ", readinessProbe: {tcpSocket: {port: 8000}}}]",
		refusal:    "[probe-unsupported]",
	},
	{
		code:       "probe-reaches-proxy",
		containers: "[{" + appFields + ", readinessProbe: {httpGet: {path: /healthz, port: 9091}}}]",
		refusal:    "[port-conflict]",
	},
	{
		code:        "hook-without-proxy",
		containers:  "[{" + appFields + ", lifecycle: {postStart: {httpGet: {path: /healthz, port: 8000}}}}]",
		annotations: map[string]string{"kagenti.io/native-sidecars": "false"},
		refusal:     "[probe-unsupported]",
	},
	{
		code:       "second-redirect",
		containers: "[{" + appFields + "}, {name: kuma-sidecar, image: mesh}]",
		refusal:    "[retired-sidecars]",
	},
}

const appFields = "name: app, image: app, ports: [{containerPort: 8000}]"

func TestTheChangelogListsTheRetiredWarnings(t *testing.T) {
	listed, err := removedNames(currentTree().read(t, "docs/changelog.md"), lastVersion, "reason code")
	require.NoError(t, err)
	for _, retired := range retiredWarnings {
		assert.Contains(t, listed, string(retired.code))
		assert.False(t, codes.IsFromWebhook(retired.code), retired.code)
	}
}

func TestAPodThatRecordsARetiredWarningStillOpens(t *testing.T) {
	t.Parallel()
	r := install(t, lastVersion, testenv.Helm4, "defaults: {profile: proxy-sidecar, auth: {issuer: "+issuer+"}}")
	pods := r.CoreV1().Pods(agentNamespace)
	for _, retired := range retiredWarnings {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name:        string(retired.code),
			Labels:      map[string]string{"kagenti.io/type": "agent"},
			Annotations: retired.annotations,
		}}
		require.NoError(t, yaml.UnmarshalStrict([]byte(retired.containers), &pod.Spec.Containers))
		_, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
		require.NoError(t, err)
	}

	require.NoError(t, r.upgrade("--reset-then-reuse-values").Err)
	r.replaceServer(currentTree())
	fleet, _, err := r.Status(t.Context(), "--namespace", agentNamespace)
	require.NoError(t, err)

	for _, retired := range retiredWarnings {
		name := string(retired.code)
		t.Run(name, func(t *testing.T) {
			label := r.Run(t.Context(), testenv.Kubectl, "label", "pod", name, "example.com/seen=true", "--namespace", agentNamespace)
			require.NoError(t, label.Err)
			pod, err := pods.Get(t.Context(), name, metav1.GetOptions{})
			require.NoError(t, err)

			annotation := pod.Annotations[names.StatusAnnotation]
			status, err := inject.ParseStatus(annotation)
			require.NoError(t, err)
			assert.Contains(t, status.Warnings, retired.code)
			encoded, err := json.Marshal(status)
			require.NoError(t, err)
			assert.JSONEq(t, annotation, string(encoded))

			assert.Regexp(t, `^(none|partial) `, fleet.Protections()[name])

			_, err = r.restore(pod)
			assert.ErrorContains(t, err, retired.refusal)
		})
	}
}
