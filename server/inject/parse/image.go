package parse

import (
	_ "crypto/sha512" // Image digests may use it, and the reference parser accepts only linked hashes.
	"fmt"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
)

// CheckImage returns an error unless the kubelet could parse the image's name.
func CheckImage(image string) error {
	if _, err := reference.ParseNormalizedNamed(image); err != nil {
		return fmt.Errorf("%q is not an image name: %w", image, err)
	}
	return nil
}

// CheckPullPolicy returns an error unless the policy is one of Kubernetes' three.
func CheckPullPolicy(policy corev1.PullPolicy) error {
	switch policy {
	case corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever:
		return nil
	}
	return fmt.Errorf("%q is not Always, IfNotPresent or Never", policy)
}
