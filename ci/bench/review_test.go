package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func sampleReview() review {
	return review{pod: samplePod(nil)}
}

func encodeResponse(t *testing.T, response admissionv1.AdmissionResponse) []byte {
	t.Helper()
	body, err := json.Marshal(admissionv1.AdmissionReview{Response: &response})
	require.NoError(t, err)
	return body
}

// The two larger sizes are left out, since growing a Pod takes quadratic time.
func TestPodSizesMatchTheirLabels(t *testing.T) {
	tests := []struct {
		size      podSize
		wantLabel string
		wantBytes int
	}{
		{size: podSizes[0], wantLabel: "2 KB", wantBytes: 2_000},
		{size: podSizes[1], wantLabel: "38 KB", wantBytes: 38_000},
	}
	for _, test := range tests {
		t.Run(test.wantLabel, func(t *testing.T) {
			grown := sampleReview().grownTo(test.size.minBytes)
			assert.Equal(t, test.wantLabel, test.size.label)
			assert.InEpsilon(t, test.wantBytes, len(encodePod(grown.pod)), 0.15)
		})
	}
}

func TestGrownToAddsNoMoreThanItMust(t *testing.T) {
	sample := sampleReview()
	grown := sample.grownTo(len(encodePod(sample.pod)) + 1)

	require.Len(t, grown.pod.Spec.Containers, 2)
	worker := grown.pod.Spec.Containers[1]
	assert.Equal(t, "worker-0", worker.Name)
	assert.Empty(t, worker.Ports)
	assert.Len(t, worker.Env, 43)
	assert.Contains(t, grown.pod.Annotations, "example.com/note-0")
	assert.Equal(t, sampleReview(), sample, "the sample is unchanged")
}

func TestBodyIsAReviewOfAPodCreation(t *testing.T) {
	sample := sampleReview()
	var decoded admissionv1.AdmissionReview
	require.NoError(t, json.Unmarshal(sample.body(), &decoded))

	assert.Equal(t, placeholderUID, string(decoded.Request.UID))
	assert.Equal(t, admissionv1.Create, decoded.Request.Operation)
	assert.Equal(t, sample.pod.Namespace, decoded.Request.Namespace)
	assert.Equal(t, encodePod(sample.pod), decoded.Request.Object.Raw)
}

func TestPatchedPod(t *testing.T) {
	sample := sampleReview()

	t.Run("a patch", func(t *testing.T) {
		patch := []byte(`[{"op":"add","path":"/spec/hostname","value":"patched"}]`)
		response := encodeResponse(t, admissionv1.AdmissionResponse{Allowed: true, Patch: patch})
		assert.Equal(t, "patched", sample.patchedPod(response).Spec.Hostname)
	})

	t.Run("no patch", func(t *testing.T) {
		response := encodeResponse(t, admissionv1.AdmissionResponse{Allowed: true})
		assert.Equal(t, encodePod(sample.pod), encodePod(sample.patchedPod(response)))
	})

	t.Run("a denial", func(t *testing.T) {
		response := encodeResponse(t, admissionv1.AdmissionResponse{Result: &metav1.Status{Message: "denied"}})
		assert.PanicsWithValue(t, "denied", func() { sample.patchedPod(response) })
	})
}

func TestReinvocationGivesSidecarsTheTokenAndDefaults(t *testing.T) {
	ownMount := corev1.VolumeMount{Name: "shared", MountPath: "/shared"}
	injected := samplePod(nil)
	injected.Spec.InitContainers = []corev1.Container{{Name: "proxy", VolumeMounts: []corev1.VolumeMount{ownMount}}}
	tokenMount := injected.Spec.Containers[0].VolumeMounts[0]

	want := []corev1.Container{{
		Name:                     "proxy",
		VolumeMounts:             []corev1.VolumeMount{ownMount, tokenMount},
		TerminationMessagePath:   "/dev/termination-log",
		TerminationMessagePolicy: corev1.TerminationMessageReadFile,
	}}
	assert.Equal(t, want, reinvocation(injected).pod.Spec.InitContainers)
	assert.Len(t, injected.Spec.InitContainers[0].VolumeMounts, 1, "the first call's Pod is unchanged")
}
