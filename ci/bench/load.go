package main

import (
	"bytes"
	"cmp"
	"crypto/tls"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// concurrency is the usual number of requests in flight.
const concurrency = 16

// admissionPath is what the API server calls, with the webhook's timeout.
const admissionPath = names.InjectPath + "?timeout=10s"

// loopbackTLS verifies no certificate, because the benchmark calls only its own servers on loopback.
var loopbackTLS = &tls.Config{InsecureSkipVerify: true}

// httpClient keeps HTTP/1.1 connections open, as the API server does.
var httpClient = http.Client{
	Transport: &http.Transport{
		TLSClientConfig:     loopbackTLS,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 64,
	},
}

// target is a server under load.
type target struct {
	*testenv.Process
	name    string
	address string
}

// post sends an AdmissionReview, and replaces the buffer's content with the response's body.
func (t target) post(body []byte, responseBody *bytes.Buffer) error {
	url := "https://" + t.address + admissionPath
	response, err := httpClient.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()

	responseBody.Reset()
	if _, err := io.Copy(responseBody, response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s: %s", t.name, response.Status, responseBody)
	}
	return nil
}

// load sends the Pod's review from several clients for the duration.
func (t target) load(pod *corev1.Pod, duration time.Duration) measurement {
	must(t.patchFor(pod))
	request := encodeReview(pod)
	var expected bytes.Buffer
	mustSucceed(t.post(request, &expected))
	return t.measureRound(duration, func(deadline time.Time) ([]time.Duration, error) {
		return t.sendUntil(deadline, request, expected.Len())
	})
}

// measureRound runs several clients at once. A client sends requests until the deadline, and returns their latencies.
func (t target) measureRound(duration time.Duration, client func(deadline time.Time) ([]time.Duration, error)) measurement {
	latenciesByWorker := make([][]time.Duration, concurrency)

	cpuBefore := t.cpuTime()
	start := time.Now()
	inParallel(concurrency, func(worker int) (err error) {
		latenciesByWorker[worker], err = client(start.Add(duration))
		return err
	})
	elapsed := time.Since(start)
	cpuUsed := t.cpuTime() - cpuBefore

	return summarize(slices.Concat(latenciesByWorker...), cpuUsed, elapsed)
}

// sendUntil sends requests until the deadline, and at least one, and returns their latencies. Each answer must have
// its request's UID and the expected length. Decoding it would take CPU from the server, on the same machine.
func (t target) sendUntil(deadline time.Time, template []byte, expectedLength int) ([]time.Duration, error) {
	var latencies []time.Duration
	var response bytes.Buffer
	for len(latencies) == 0 || time.Now().Before(deadline) {
		uid := []byte(rand.String(len(sampleUID)))
		tokenVolume := []byte("kube-api-access-" + rand.String(5))
		request := bytes.ReplaceAll(template, []byte(sampleTokenVolume), tokenVolume)
		request = bytes.Replace(request, []byte(sampleUID), uid, 1)

		start := time.Now()
		if err := t.post(request, &response); err != nil {
			return nil, err
		}
		latencies = append(latencies, time.Since(start))

		if response.Len() != expectedLength || !bytes.Contains(response.Bytes(), uid) {
			return nil, fmt.Errorf("%s answered %.300s", t.name, &response)
		}
	}
	return latencies, nil
}

// rounds is how often each load is measured. It is odd, so that one round is the median.
const rounds = 7

// measurement is the result of one round of load.
type measurement struct {
	// cpu is the server's CPU time per request.
	cpu       time.Duration
	perSecond float64
	p99       time.Duration
}

// summarize turns the latency of each request, and the round's total CPU time and length, into a measurement.
func summarize(latencies []time.Duration, cpuUsed, elapsed time.Duration) measurement {
	requests := len(latencies)
	return measurement{
		cpu:       cpuUsed / time.Duration(requests),
		perSecond: float64(requests) / elapsed.Seconds(),
		p99:       percentile(latencies, 99),
	}
}

// percentile sorts the samples in place. It rounds down to a sample, and does not interpolate.
func percentile(samples []time.Duration, percent int) time.Duration {
	slices.Sort(samples)
	lastIndex := len(samples) - 1
	return samples[lastIndex*percent/100]
}

// medians returns, for each load, the round with the median CPU time.
// The loads take turns, so that a noisy moment is spread over all of them.
func medians(loads ...func() measurement) []measurement {
	roundsByLoad := make([][]measurement, len(loads))
	for range rounds {
		for i, load := range loads {
			roundsByLoad[i] = append(roundsByLoad[i], load())
		}
	}

	results := make([]measurement, len(loads))
	for i, measurements := range roundsByLoad {
		slices.SortFunc(measurements, func(a, b measurement) int {
			return cmp.Compare(a.cpu, b.cpu)
		})
		results[i] = measurements[rounds/2]
	}
	return results
}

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
