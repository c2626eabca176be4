package main

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const concurrency = 16

// target is a server under load.
type target struct {
	*testenv.Process
	name, address string
}

func (b *bench) ours() target { return target{b.server.Process, "kagenti-webhook", b.server.Address} }

// Like the API server, it keeps HTTP/1.1 connections open. It calls only loopback.
var client = http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, MaxIdleConnsPerHost: 64}}

func (t target) post(body []byte, answer *bytes.Buffer) error {
	response, err := client.Post("https://"+t.address+"/mutate-workloads-authbridge?timeout=10s", "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer.Reset()
	if _, err = io.Copy(answer, response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %s", t.name, response.Status, answer)
	}
	return err
}

func (t target) ask(r review) []byte {
	var answer bytes.Buffer
	check(t.post(r.body(), &answer))
	return answer.Bytes()
}

// measure is one round of load.
type measure struct {
	cpu       time.Duration // per admission
	perSecond float64
	p50, p99  time.Duration
}

// load checks every answer against the first, which the caller has checked in full.
func (t target) load(r review, workers int, length time.Duration) measure {
	body, expected := r.body(), t.ask(r)
	latencies := make([][]time.Duration, workers)
	var group sync.WaitGroup
	cpu, start := t.cpu(), time.Now()
	for worker := range workers {
		group.Go(func() {
			body, want, answer := slices.Clone(body), slices.Clone(expected), new(bytes.Buffer)
			inBody, inAnswer := bytes.Index(body, []byte(uid)), bytes.Index(want, []byte(uid))
			for n := 0; n == 0 || time.Since(start) < length; n++ {
				serial := fmt.Sprintf("%08x-%04x", n, worker)
				if copy(body[inBody:], serial); inAnswer >= 0 {
					copy(want[inAnswer:], serial)
				}
				sent := time.Now()
				check(t.post(body, answer))
				latencies[worker] = append(latencies[worker], time.Since(sent))
				// A diff lists its operations in any order, so only its length can be compared.
				if got := answer.Bytes(); !bytes.Equal(got, want) && (t.name != conventional || len(got) != len(want) || !bytes.Contains(got, []byte(serial))) {
					panic(fmt.Sprintf("%s answered %.300s", t.name, got))
				}
			}
		})
	}
	group.Wait()
	elapsed, used, all := time.Since(start), t.cpu()-cpu, slices.Concat(latencies...)
	return measure{used / time.Duration(len(all)), float64(len(all)) / elapsed.Seconds(), percentile(all, 50), percentile(all, 99)}
}

func percentile(all []time.Duration, p int) time.Duration {
	slices.Sort(all)
	return all[(len(all)-1)*p/100]
}

// medians takes turns among the loads, so that a noisy moment is spread over all of them.
func medians(loads ...func() measure) []measure {
	const rounds = 5
	results := make([][]measure, len(loads))
	for range rounds {
		for i, load := range loads {
			results[i] = append(results[i], load())
		}
	}
	middles := make([]measure, len(loads))
	for i, measures := range results {
		slices.SortFunc(measures, func(a, b measure) int { return int(a.cpu - b.cpu) })
		middles[i] = measures[rounds/2]
	}
	return middles
}

// cpu is the process's user and system time, which Linux counts in hundredths of a second.
func (t target) cpu() time.Duration {
	_, afterName, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", t.PID())))), ") ")
	fields := strings.Fields(afterName)
	return time.Duration(must(strconv.Atoi(fields[11]))+must(strconv.Atoi(fields[12]))) * 10 * time.Millisecond
}

// peakMiB is the most that the process has had resident, its own code included.
func (t target) peakMiB() int {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", t.PID())))
	return must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))) >> 10
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
