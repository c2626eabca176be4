package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnInstallsVersionGetsItsPlusSignBack(t *testing.T) {
	object := &metav1.ObjectMeta{Labels: map[string]string{versionLabel: "1.2.3_build.4"}}
	assert.Equal(t, "1.2.3+build.4", newInstall(object, "kagenti").Version)
}
