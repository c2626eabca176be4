package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	bypassPathsAnnotation = "kagenti.io/inbound-bypass-paths"
	// annotationLimit is the most that the webhook accepts in one of its annotations.
	annotationLimit = 8 << 10
	// hugeAnnotationSize is just under the API server's own limit for all annotations of a Pod.
	hugeAnnotationSize = 250_000

	annotatedPodCount = 1000
	agentRuntimeCount = 10_000

	// ordinaryPodInterval is the pause between the ordinary Pods that are sent during a heavy load.
	ordinaryPodInterval = 50 * time.Millisecond

	stalledConnectionCount = 2000
	stalledBodySize        = 127 << 10
	// stallTimeout is how long the connections get to connect and send. The server may make some of them wait.
	stallTimeout = 15 * time.Second
	// stallDuration is how long the connections stay open after that.
	stallDuration = 3 * time.Second
)

const agentRuntimeFormat = `{apiVersion: agent.kagenti.dev/v1alpha1, kind: AgentRuntime, metadata: {name: agent-%[1]d},
  spec: {type: agent, targetRef: {apiVersion: apps/v1, kind: Deployment, name: agent-%[1]d},
    trace: {endpoint: "http://collector:4318", sampling: {rate: 0.5}}}}`

// measureMemory prints the server's peak memory under each heavy load.
func (b *bench) measureMemory() {
	printTableHeader("Memory under heavy loads", "Load", "Peak memory", "Ordinary Pods admitted meanwhile", "Slowest")
	b.measureHeavyLoad("1,000 Pods that each have another annotation of 250 KB, and are refused", b.sendRefusedPods)
	b.measureHeavyLoad("The same with annotations of 8 KiB, which are admitted", b.sendAdmittedPods)
	b.measureHeavyLoad("2,000 connections that each stall in a body of 127 KiB", b.runStallingClient)

	b.createNumbered(agentNamespace, agentRuntimeFormat, agentRuntimeCount)
	b.measureHeavyLoad("10,000 AgentRuntimes, and 2 KB Pods at full speed", func(webhook target) {
		webhook.load(b.sample, 3*time.Second)
	})
	// One call to the collection is much quicker than a call for each object.
	collection := "/apis/agent.kagenti.dev/v1alpha1/namespaces/" + agentNamespace + "/agentruntimes"
	b.run(testenv.Kubectl, "delete", "--raw", collection+"?fieldSelector=metadata.name!=weather-agent")
}

// measureHeavyLoad runs a load on a fresh server, sends ordinary Pods for as long as it lasts, and prints its row.
func (b *bench) measureHeavyLoad(label string, heavyLoad func(webhook target)) {
	webhook := b.restartServer()
	throughAPIServer := func() error {
		return b.dryRun(b.sample)
	}
	onNewConnection := func() error {
		httpClient.CloseIdleConnections()
		_, err := webhook.patchFor(b.sample)
		return err
	}

	var sent, admitted int
	var slowest time.Duration
	sendOrdinaryPods := func(context.Context) {
		for _, send := range []func() error{throughAPIServer, onNewConnection} {
			start := time.Now()
			err := send()
			slowest = max(slowest, time.Since(start))
			sent++
			if err != nil {
				log.Printf("an ordinary Pod was not admitted: %.300s", err)
				continue
			}
			admitted++
		}
	}
	ctx, stop := context.WithCancel(b.ctx)
	var sender sync.WaitGroup
	sender.Go(func() { wait.UntilWithContext(ctx, sendOrdinaryPods, ordinaryPodInterval) })
	heavyLoad(webhook)
	stop()
	sender.Wait()

	fmt.Printf("| %s | %d MiB | %d of %d | %.1f s |\n", label, webhook.peakMemoryMiB(), admitted, sent, slowest.Seconds())
}

func (b *bench) sendRefusedPods(target) {
	inParallel(annotatedPodCount, func(number int) error {
		err := b.dryRun(b.annotatedPod(number, hugeAnnotationSize))
		if !apierrors.IsForbidden(err) {
			return errors.Join(errors.New("a Pod with a huge annotation was not refused"), err)
		}
		return nil
	})
}

func (b *bench) sendAdmittedPods(target) {
	inParallel(annotatedPodCount, func(number int) error {
		return b.dryRun(b.annotatedPod(number, annotationLimit))
	})
}

func (b *bench) annotatedPod(number, size int) *corev1.Pod {
	pod := b.sample.DeepCopy()
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, bypassPathsAnnotation, bypassPaths(number, size))
	return pod
}

// bypassPaths returns a list of paths that no other Pod has, and that is just under size bytes long.
func bypassPaths(podNumber, size int) string {
	var list strings.Builder
	for i := 0; ; i++ {
		item := fmt.Sprintf("/pod-%d/path-%d,", podNumber, i)
		if list.Len()+len(item) > size {
			return strings.TrimSuffix(list.String(), ",")
		}
		list.WriteString(item)
	}
}

// runStallingClient starts another process. In this one, the ordinary Pods' handshakes would wait behind its own.
func (b *bench) runStallingClient(webhook target) {
	client := exec.CommandContext(b.ctx, must(os.Executable()), "-stall", webhook.address)
	mustSucceed(testenv.Run(client).Err)
}

// stallConnections is the main function of the process that runStallingClient starts.
func stallConnections(webhook target) {
	connections := webhook.stall(context.Background(), stalledConnectionCount)
	// The server evicts some before they have sent their part.
	if len(connections) < stalledConnectionCount/2 {
		panic(fmt.Sprintf("only %d connections sent their part, which is not the load to measure", len(connections)))
	}
	time.Sleep(stallDuration)
	for _, connection := range connections {
		_ = connection.Close() // The server may have closed it already.
	}
}

// stall opens that many connections at once, and sends on each a request that lacks its last byte.
// It returns those that got so far. A server may well turn the others away.
func (t target) stall(ctx context.Context, count int) []net.Conn {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()

	request := unfinishedRequest(t.address)
	connections := make([]net.Conn, count)
	var group sync.WaitGroup
	for i := range connections {
		group.Go(func() { connections[i] = t.connectAndSend(ctx, request) })
	}
	group.Wait()
	return slices.DeleteFunc(connections, func(connection net.Conn) bool { return connection == nil })
}

// connectAndSend returns nil if the server does not take the connection or the data by the context's deadline.
func (t target) connectAndSend(ctx context.Context, data []byte) net.Conn {
	dialer := tls.Dialer{Config: loopbackTLS}
	connection, err := dialer.DialContext(ctx, "tcp", t.address)
	if err != nil {
		return nil
	}
	deadline, _ := ctx.Deadline()
	_ = connection.SetWriteDeadline(deadline) // It fails only on a closed connection, and then so does the write.
	if _, err := connection.Write(data); err != nil {
		_ = connection.Close()
		return nil
	}
	return connection
}

func unfinishedRequest(host string) []byte {
	const headerFormat = "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
	header := fmt.Appendf(nil, headerFormat, admissionPath, host, stalledBodySize)
	body := bytes.Repeat([]byte(" "), stalledBodySize-1)
	return slices.Concat(header, body)
}
