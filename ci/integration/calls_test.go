package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

const collectorAddon = `addons: [{name: a, selector: {matchLabels: {collected: "true"}},
  sidecars: [{name: collector, image: collector}]}]`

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

// containersWithToken names those that mount the ServiceAccount token.
func containersWithToken(pod *corev1.Pod) []string {
	isToken := func(mount corev1.VolumeMount) bool { return strings.HasPrefix(mount.Name, "kube-api-access-") }
	var found []string
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if slices.ContainsFunc(container.VolumeMounts, isToken) {
			found = append(found, container.Name)
		}
	}
	return found
}

func TestAnOrdinaryPodCostsOneCallByVersion(t *testing.T) {
	r := install(t, "defaults: {"+collectorAddon+"}")
	assert.Equal(t, []string{"app"}, containersWithToken(r.admitInCalls(1, agentPod())))

	pod := agentAnnotated(credentialsSecretAnnotation, "credentials")
	assert.Equal(t, []string{"app"}, containersWithToken(r.admitInCalls(1, pod)))

	// The API server mounts the token into the add-on's container, and so calls again.
	pod.Labels["collected"] = "true"
	assert.Equal(t, []string{"collector", "app"}, containersWithToken(r.admitInCalls(2, pod)))

	pod.Spec.AutomountServiceAccountToken = new(false)
	assert.Empty(t, containersWithToken(r.admitInCalls(1, pod)))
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

	// The redirect can take another port, and a proxy that has taken the app's cannot.
	latePort := podWith(agentLabel+", annotation: inbound-port", "")
	assert.Equal(t, "5432,8000", envOf(r.admit(latePort), "proxy-init", "KAGENTI_APP_PORT"))
	latePort.Annotations = map[string]string{"kagenti.io/capture": "port"}
	r.awaitDenial(latePort, "[setting-too-late]")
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
			plain := agentAnnotated("kagenti.io/native-sidecars", native)
			writtenIn := r.admit(plain)
			writtenIn.ObjectMeta = agentPod().ObjectMeta
			writtenIn.Labels = nil

			for _, limit := range []string{"23Mi", "24Mi", "383Mi", "384Mi"} {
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
