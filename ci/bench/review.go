package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// The parts of a review that the API server makes different for each Pod, as the load does.
const (
	sampleUID = "00000000-0000-4000-8000-000000000000"
	// sampleTokenVolume is the name of the volume in sample-pod.yaml.
	sampleTokenVolume = "kube-api-access-x7k2p"
)

//go:embed sample-pod.yaml
var samplePodYAML []byte

// samplePod returns the smallest Pod that is measured.
func samplePod(owners []metav1.OwnerReference) *corev1.Pod {
	pod := &corev1.Pod{}
	mustSucceed(yaml.UnmarshalStrict(samplePodYAML, pod))
	pod.OwnerReferences = owners
	return pod
}

// encodeReview encodes an AdmissionReview as the API server would for a Pod of a ReplicaSet.
func encodeReview(pod *corev1.Pod) []byte {
	kind := metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}
	resource := metav1.GroupVersionResource{Version: "v1", Resource: "pods"}
	request := &admissionv1.AdmissionRequest{
		UID:             sampleUID,
		Kind:            kind,
		Resource:        resource,
		RequestKind:     &kind,
		RequestResource: &resource,
		Namespace:       agentNamespace,
		Operation:       admissionv1.Create,
		DryRun:          new(false),
		UserInfo: authenticationv1.UserInfo{
			Username: "system:serviceaccount:kube-system:replicaset-controller",
			Groups:   []string{"system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"},
		},
		Object:  runtime.RawExtension{Raw: encodePod(pod)},
		Options: runtime.RawExtension{Raw: []byte(`{"kind":"CreateOptions","apiVersion":"meta.k8s.io/v1"}`)},
	}
	return must(json.Marshal(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
		Request:  request,
	}))
}

// grownTo returns a copy of the sample whose JSON has at least that many bytes.
// It adds what makes real Pods large: containers with many variables, and annotations.
func grownTo(sample *corev1.Pod, minBytes int) *corev1.Pod {
	pod := sample.DeepCopy()
	for i := 0; len(encodePod(pod)) < minBytes; i++ {
		worker := workerContainer(&sample.Spec.Containers[0], i)
		pod.Spec.Containers = append(pod.Spec.Containers, worker)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, fmt.Sprint("example.com/note-", i), strings.Repeat("text ", 100))
	}
	return pod
}

// workerContainer returns a copy of the app's container with no ports and 40 more variables.
func workerContainer(app *corev1.Container, number int) corev1.Container {
	worker := app.DeepCopy()
	worker.Name = fmt.Sprint("worker-", number)
	worker.Ports = nil
	for i := range 40 {
		variable := corev1.EnvVar{Name: fmt.Sprint("WORKER_SETTING_", i), Value: strings.Repeat("value-", 8)}
		worker.Env = append(worker.Env, variable)
	}
	return *worker
}

// patchFor sends one review, and returns the patch. It fails unless the patch adds the proxy.
func (t target) patchFor(pod *corev1.Pod) ([]byte, error) {
	var body bytes.Buffer
	if err := t.post(encodeReview(pod), &body); err != nil {
		return nil, err
	}
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(body.Bytes(), &review); err != nil {
		return nil, err
	}
	if review.Response == nil || !bytes.Contains(review.Response.Patch, []byte(names.ProxyContainer)) {
		return nil, fmt.Errorf("%s adds no %s: %.300s", t.name, names.ProxyContainer, &body)
	}
	return review.Response.Patch, nil
}

func checkHasProxy(pod *corev1.Pod) error {
	for _, container := range pod.Spec.InitContainers {
		if container.Name == names.ProxyContainer {
			return nil
		}
	}
	return fmt.Errorf("the Pod %s has no %s", pod.Name, names.ProxyContainer)
}

func encodePod(pod *corev1.Pod) []byte {
	return must(json.Marshal(pod))
}
