package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const withIdentity = "identity: {createServiceAccounts: true}"

func (r *release) accounts() string {
	return r.kubectl("get", "serviceaccounts", "-o", "jsonpath={.items[*].metadata.name}")
}

func TestAWorkloadGetsItsOwnServiceAccount(t *testing.T) {
	r := install(t, withIdentity)
	assert.EqualValues(t, "NoneOnDryRun", *r.configuration(t).Webhooks[0].SideEffects)
	r.kubectl("patch", "serviceaccount", "default", "-p", `{"automountServiceAccountToken":false,"imagePullSecrets":[{"name":"registry"}]}`)
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) { assert.NotEmpty(t, pod.Spec.ImagePullSecrets) })

	r.apply(deployment("weather", ""))
	pod := r.pods("app=weather", 1)[0]
	assert.Equal(t, "weather", pod.Spec.ServiceAccountName)
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "registry"}}, pod.Spec.ImagePullSecrets)
	assert.Empty(t, pod.Spec.Containers[0].VolumeMounts, "no token, as under the default account")
	assert.Empty(t, statusOf(t, &pod).Warnings)

	callsAbout := func() (count int) {
		calls, err := r.CallsBy(r.namespace, r.name)
		require.NoError(t, err)
		for _, call := range calls {
			if call.ObjectRef.Resource == "serviceaccounts" && call.ObjectRef.Namespace != "" {
				count++
			}
		}
		return count
	}
	another := agentPod()
	another.OwnerReferences = pod.OwnerReferences
	eventually(t, func(t *assert.CollectT) { // once the watch has brought the account
		before := callsAbout()
		assert.Equal(t, "weather", r.admit(another).Spec.ServiceAccountName, "a dry run may use an account that exists")
		assert.Equal(t, before, callsAbout())
	})

	r.kubectl("delete", "serviceaccount", "weather")
	r.kubectl("scale", "deployment/weather", "--replicas=2")
	r.pods("app=weather", 2)
	require.Equal(t, "default weather", r.accounts())

	r.kubectl("delete", "deployment", "weather")
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, "default", r.accounts()) })
}

func TestPodsThatKeepTheirServiceAccount(t *testing.T) {
	r := install(t, withIdentity)
	r.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: theirs}}\n" + deployment("theirs", "") +
		deployment("chosen", "serviceAccountName: theirs") + deployment("twin", "") + deployment("refused", "hostNetwork: true"))
	r.pods("app=twin", 1)
	r.apply(appsWorkload("StatefulSet", "twin", "other-twin", ""))
	for _, app := range []string{"theirs", "other-twin"} {
		pod := r.pods("app="+app, 1)[0]
		assert.Equal(t, "default", pod.Spec.ServiceAccountName)
		assert.Equal(t, "[service-account-taken default-service-account]", fmt.Sprint(statusOf(t, &pod).Warnings))
	}
	assert.Equal(t, "theirs", r.pods("app=chosen", 1)[0].Spec.ServiceAccountName)

	bare, err := r.CoreV1().Pods(r.name).Create(t.Context(), agentPod(), metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(statusOf(t, bare).Warnings), "default-service-account")

	dry := agentPod()
	dry.Name, dry.OwnerReferences = "dry", []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "new", UID: "1", Controller: new(true)}}
	assert.Equal(t, "default", r.admit(dry).Spec.ServiceAccountName)

	eventually(t, func(t *assert.CollectT) { assert.Positive(t, r.metric(t, "admissions_total", "code=host-network")) })
	assert.Equal(t, "default theirs twin", r.accounts())
	assert.Empty(t, r.kubectl("get", "serviceaccount", "theirs", "-o", "jsonpath={.metadata.ownerReferences}{.metadata.labels}"))
}
