package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
)

// The largest size is left out, since growing a Pod takes quadratic time.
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
			grown := grownTo(samplePod(nil), test.size.minBytes)
			assert.Equal(t, test.wantLabel, test.size.label)
			assert.InEpsilon(t, test.wantBytes, len(encodePod(grown)), 0.15)
		})
	}
}

func TestGrownToAddsNoMoreThanItMust(t *testing.T) {
	sample := samplePod(nil)
	grown := grownTo(sample, len(encodePod(sample))+1)

	require.Len(t, grown.Spec.Containers, 2)
	worker := grown.Spec.Containers[1]
	assert.Equal(t, "worker-0", worker.Name)
	assert.Empty(t, worker.Ports)
	assert.Len(t, worker.Env, 43)
	assert.Contains(t, grown.Annotations, "example.com/note-0")
	assert.Equal(t, samplePod(nil), sample, "the sample is unchanged")
}

func TestBodyIsAReviewOfAPodCreation(t *testing.T) {
	sample := samplePod(nil)
	var decoded admissionv1.AdmissionReview
	require.NoError(t, json.Unmarshal(encodeReview(sample), &decoded))

	assert.Equal(t, sampleUID, string(decoded.Request.UID))
	assert.Equal(t, admissionv1.Create, decoded.Request.Operation)
	assert.Equal(t, sample.Namespace, decoded.Request.Namespace)
	assert.Equal(t, encodePod(sample), decoded.Request.Object.Raw)
}
