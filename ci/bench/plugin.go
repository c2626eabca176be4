package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// fastest is the best of three runs of the plugin, which must find no more than faults.
func (b *bench) fastest(args ...string) time.Duration {
	best := time.Hour
	for range 3 {
		start := time.Now()
		b.run(testenv.Helm4, append([]string{"kagenti", "--fail-on=never"}, args...)...)
		best = min(best, time.Since(start))
	}
	return best
}

// Each has a Service of its own, which does not exist, and covers the Pods of a namespace of its own.
const otherWebhook = `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: injector-%[1]d}, webhooks: [{
  name: injector-%[1]d.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: server, namespace: other-%[1]d}},
  namespaceSelector: {matchLabels: {injector: number-%[1]d}}, rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}]}`

func (b *bench) scale() {
	const where = "scale"
	check(b.CreateNamespace(b.ctx, where, nil))
	b.restartServer(b.server.Address)
	kubeconfig := filepath.Join(b.Dir, "doctor.kubeconfig")
	b.run(testenv.Kubectl, "create", "serviceaccount", "doctor", "-n", system)
	b.run(testenv.Kubectl, "create", "clusterrolebinding", "doctor", "--clusterrole=cluster-admin", "--serviceaccount="+system+":doctor")
	check(b.WriteKubeconfigFor(b.ctx, system, "doctor", kubeconfig))

	header("Pods, each with its ReplicaSet", "Webhooks", "Server's peak memory", "doctor", "Its requests")
	made := 0
	for _, pods := range []int{1000, 5000, 10_000} {
		b.createEach(where, workload("ReplicaSet"), made, pods)
		b.awaitInjected(where, pods)
		b.createEach("", otherWebhook, made/50, pods/50)
		made = pods
		calls := len(must(b.CallsBy(system, "doctor")))
		took := b.fastest("doctor", "--kubeconfig", kubeconfig)
		fmt.Printf("| %d | %d | %d MiB | %.2f s | %d |\n", pods, pods/50, b.ours().peakMiB(), took.Seconds(), (len(must(b.CallsBy(system, "doctor")))-calls)/3)
	}
}

func (b *bench) preview() {
	header("Workloads", "preview")
	for _, count := range []int{500, 5000} {
		var manifest strings.Builder
		for i := range count {
			fmt.Fprintf(&manifest, "---\n"+workload("Deployment")+"\n", i)
		}
		file := filepath.Join(b.Dir, "workloads.yaml")
		check(os.WriteFile(file, []byte(manifest.String()), 0o600))
		fmt.Printf("| %d | %.2f s |\n", count, b.fastest("preview", file).Seconds())
	}
}
