package main

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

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
