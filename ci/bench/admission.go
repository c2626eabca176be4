package main

import (
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// podSize is one size of Pod in the admission table.
type podSize struct {
	label string
	// minBytes is the size to which the sample is grown. Zero leaves it as it is.
	minBytes int
}

// podSizes ascend, because a server's peak memory never falls.
var podSizes = []podSize{
	{label: "2 KB", minBytes: 0},
	{label: "38 KB", minBytes: 36_000},
	{label: "1 MB", minBytes: 1_000_000},
}

// measureAdmission measures the webhook and any other builds in turns, for each size of Pod.
func (b *bench) measureAdmission() {
	servers := []target{b.restartServer()}
	for _, program := range splitList(*compareFlag) {
		other := b.startOtherBuild(program)
		defer other.Kill()
		servers = append(servers, other)
	}

	printTableHeader("One admission", "Pod", "Server", "CPU", "Per second", "p99", "Peak memory")
	for _, size := range podSizes {
		pod := grownTo(b.sample, size.minBytes)
		var loads []func() measurement
		for _, server := range servers {
			loads = append(loads, func() measurement { return server.load(pod, *durationFlag) })
		}
		results := medians(loads...)

		for i, result := range results {
			fmt.Printf("| %s | %s | %d µs | %.0f | %d ms | %d MiB |\n",
				size.label, servers[i].name, result.cpu.Microseconds(),
				result.perSecond, result.p99.Milliseconds(), servers[i].peakMemoryMiB())
		}
	}
}

// startOtherBuild runs another build of the server with a configuration of its own, since the chart's may not fit it.
func (b *bench) startOtherBuild(program string) target {
	dir := must(os.MkdirTemp(b.Dir, "build-"))
	leaf := testenv.NewCA("bench", testenv.Year).Issue("127.0.0.1", testenv.Year)
	writeFile(dir, corev1.TLSCertKey, leaf.PEM())
	writeFile(dir, corev1.TLSPrivateKeyKey, leaf.KeyPEM())
	config := writeFile(dir, "config.yaml", fmt.Appendf(nil, "{profile: proxy-sidecar, auth: {issuer: %q}}", issuer))

	address := testenv.FreeAddress()
	process := must(b.Start(filepath.Base(dir), program,
		"--kubeconfig="+b.Kubeconfig, "--config-path="+config, "--webhook-cert-path="+dir,
		"--webhook-bind-address="+address, "--metrics-bind-address=0", "--health-probe-bind-address=0"))
	server := target{Process: process, name: filepath.Base(program), address: address}
	b.awaitAgentRuntime(server)
	return server
}

// writeFile returns the file's path.
func writeFile(dir, name string, content []byte) string {
	path := filepath.Join(dir, name)
	mustSucceed(os.WriteFile(path, content, 0o600))
	return path
}
