package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// samplePod is an agent as the API server hands it over, with its defaults and its token.
func samplePod(owners []metav1.OwnerReference) *corev1.Pod {
	pod := new(corev1.Pod)
	check(yaml.UnmarshalStrict([]byte(`
apiVersion: v1
kind: Pod
metadata:
  generateName: weather-agent-7d9c5b6f4-
  namespace: team1
  labels: {app: weather-agent, kagenti.io/type: agent, kagenti.io/client-registration-inject: "true", pod-template-hash: 7d9c5b6f4}
spec:
  containers:
    - name: agent
      image: registry.example/weather-agent:1.0
      ports: [{name: http, containerPort: 8000, protocol: TCP}]
      env: [{name: PORT, value: "8000"}, {name: LLM_MODEL, value: small}, {name: MCP_URL, value: "http://weather-tool:8000/mcp"}]
      resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {cpu: 500m, memory: 1Gi}}
      readinessProbe: {httpGet: {path: /healthz, port: 8000, scheme: HTTP}, timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3}
      volumeMounts: [{name: kube-api-access-x7k2p, readOnly: true, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      imagePullPolicy: IfNotPresent
  volumes:
    - name: kube-api-access-x7k2p
      projected:
        defaultMode: 420
        sources:
          - serviceAccountToken: {expirationSeconds: 3607, path: token}
          - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
          - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  serviceAccountName: weather-agent
  serviceAccount: weather-agent
  securityContext: {}
  schedulerName: default-scheduler
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
`), pod))
	pod.OwnerReferences = owners
	return pod
}

// review is an AdmissionReview of one Pod.
type review struct{ pod *corev1.Pod }

// grownTo adds what makes real Pods large: containers with many variables, and annotations.
func (r review) grownTo(size int) review {
	pod := r.pod.DeepCopy()
	for i := 0; len(must(json.Marshal(pod))) < size; i++ {
		c := *r.pod.Spec.Containers[0].DeepCopy()
		c.Name, c.Ports = fmt.Sprint("worker-", i), nil
		for j := range 40 {
			c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprint("WORKER_SETTING_", j), Value: strings.Repeat("value-", 8)})
		}
		pod.Spec.Containers = append(pod.Spec.Containers, c)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, fmt.Sprint("example.com/note-", i), strings.Repeat("text ", 100))
	}
	return review{pod}
}

// patched applies a server's answer.
func (r review) patched(answer []byte) *corev1.Pod {
	var decoded admissionv1.AdmissionReview
	check(json.Unmarshal(answer, &decoded))
	if !decoded.Response.Allowed {
		panic(decoded.Response.Result.Message)
	}
	encoded, pod := must(json.Marshal(r.pod)), new(corev1.Pod)
	if patch := decoded.Response.Patch; len(patch) > 0 {
		encoded = must(must(jsonpatch.DecodePatch(patch)).Apply(encoded))
	}
	check(json.Unmarshal(encoded, pod))
	return pod
}

// again is the API server's second call: the sidecars now have their defaults and the token.
func again(injected *corev1.Pod) review {
	pod := injected.DeepCopy()
	app := pod.Spec.Containers[0]
	for i := range pod.Spec.InitContainers {
		c := &pod.Spec.InitContainers[i]
		c.VolumeMounts = slices.Concat(c.VolumeMounts, app.VolumeMounts)
		c.TerminationMessagePath, c.TerminationMessagePolicy = app.TerminationMessagePath, app.TerminationMessagePolicy
	}
	return review{pod}
}

// uid is in every body, and is replaced by one of the same length in each request.
const uid = "00000000-0000-4000-8000-000000000000"

func (r review) body() []byte {
	kind, resource := metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}, metav1.GroupVersionResource{Version: "v1", Resource: "pods"}
	return must(json.Marshal(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
		Request: &admissionv1.AdmissionRequest{
			UID: uid, Kind: kind, Resource: resource, RequestKind: &kind, RequestResource: &resource,
			Namespace: namespace, Operation: admissionv1.Create, DryRun: new(false),
			UserInfo: authenticationv1.UserInfo{
				Username: "system:serviceaccount:kube-system:replicaset-controller",
				Groups:   []string{"system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"},
			},
			Object:  runtime.RawExtension{Raw: must(json.Marshal(r.pod))},
			Options: runtime.RawExtension{Raw: []byte(`{"kind":"CreateOptions","apiVersion":"meta.k8s.io/v1"}`)},
		},
	}))
}
