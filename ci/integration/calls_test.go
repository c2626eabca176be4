package integration

import (
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

const collectorAddon = "addons: [{name: a, selector: {}, sidecars: [{name: collector, image: collector}]}]"

// admitInCalls returns the admitted Pod, and checks how often the API server called the webhook for it.
func (r *release) admitInCalls(want float64, pod *corev1.Pod) *corev1.Pod {
	r.t.Helper()
	before := r.metric(r.t, "admissions_total")
	admitted := r.admit(pod)
	// The server counts a call after it has answered.
	eventually(r.t, func(t *assert.CollectT) {
		assert.InDelta(t, want, r.metric(t, "admissions_total")-before, 0)
	})
	return admitted
}

// mountsByContainer hides the random name of the token's volume.
func mountsByContainer(pod *corev1.Pod) map[string][]corev1.VolumeMount {
	mounts := map[string][]corev1.VolumeMount{}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, mount := range container.VolumeMounts {
			mount.Name = tokenVolumeName.ReplaceAllString(mount.Name, "token")
			mounts[container.Name] = append(mounts[container.Name], mount)
		}
	}
	return mounts
}

var tokenVolumeName = regexp.MustCompile(`^kube-api-access-.+`)

func TestAnOrdinaryPodCostsOneCallByVersion(t *testing.T) {
	r := install(t, "defaults: {"+collectorAddon+"}")
	pod := agentPod()
	pod.Annotations = map[string]string{credentialsSecretAnnotation: "credentials"}

	admitted := r.admitInCalls(1, pod)
	require.Contains(t, initNames(admitted), "collector")

	// With a token volume that the Pod names itself, the webhook leaves the mounts to the API server.
	ownVolume := pod.DeepCopy()
	ownVolume.Spec.Volumes = []corev1.Volume{{Name: "kube-api-access-by-hand"}}
	byTheAPIServer := r.admitInCalls(2, ownVolume)
	assert.Equal(t, mountsByContainer(byTheAPIServer), mountsByContainer(admitted))

	withoutToken := pod.DeepCopy()
	withoutToken.Spec.AutomountServiceAccountToken = new(false)
	admitted = r.admitInCalls(1, withoutToken)
	assert.NotContains(t, string(toJSON(t, admitted)), "kube-api-access")
}

func TestASettingFromALaterWebhookIsAppliedOrRefused(t *testing.T) {
	r := install(t, "")
	annotate := func(pod *corev1.Pod) string {
		key := "kagenti.io~1" + pod.Labels["annotation"]
		return `[{"op": "add", "path": "/metadata/annotations/` + key + `", "value": "5432"}]`
	}
	r.apply(thirdPartyWebhook{
		name:          "z" + r.name,
		clientConfig:  trustedWebhook(t, annotate),
		onlyNamespace: r.name,
		rules:         rulesForPods,
	}.mutating())

	r.eventually(podWith(agentLabel+", annotation: inbound-ports-exclude", ""), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, "5432", envOf(pod, "proxy-init", "EXCLUDED_PORTS"))
	})
	r.awaitDenial(podWith(agentLabel+", annotation: inbound-port", ""), "[setting-too-late]")
}

func TestResourcesAgreeWithTheAPIServerByVersion(t *testing.T) {
	r := install(t, "")
	guaranteed := podWith(agentLabel, `
containers:
  - name: app
    image: app
    ports: [{containerPort: 8000}]
    resources: {limits: {cpu: 2, memory: 1Gi}}
`)

	r.subtest("a Guaranteed Pod stays Guaranteed by default", func(t *testing.T) {
		kept := r.admit(guaranteed)
		assert.Equal(t, defaultSidecars, initNames(kept))
		assert.Equal(t, corev1.PodQOSGuaranteed, kept.Status.QOSClass)
		assert.Empty(t, statusOf(t, kept).Warnings)
	})

	r.subtest("without keepGuaranteedQoS it gets a warning", func(*testing.T) {
		r.mustUpgrade("defaults: {keepGuaranteedQoS: false}")
		r.eventually(guaranteed, func(t *assert.CollectT, lowered *corev1.Pod) {
			assert.Equal(t, corev1.PodQOSBurstable, lowered.Status.QOSClass)
			assert.Equal(t, []string{"qos-lowered"}, warningsOf(t, lowered))
		})
	})

	r.subtest("Pod-level resources", func(t *testing.T) {
		for _, native := range []string{"true", "false"} {
			plain := agentPod()
			plain.Annotations = map[string]string{"kagenti.io/native-sidecars": native}
			writtenIn := r.admit(plain)
			writtenIn.ObjectMeta = agentPod().ObjectMeta
			writtenIn.Labels = nil

			for _, limit := range []string{"63Mi", "64Mi", "255Mi", "256Mi"} {
				resources := podWith("", "resources: {limits: {memory: "+limit+"}}").Spec.Resources
				plain.Spec.Resources = resources
				writtenIn.Spec.Resources = resources
				_, ours := r.dryRun(plain)
				_, theirs := r.dryRun(writtenIn)
				assert.Equal(t, theirs == nil, ours == nil, "native %s, limit %s: %v; %v", native, limit, ours, theirs)
			}
		}
	})
}
