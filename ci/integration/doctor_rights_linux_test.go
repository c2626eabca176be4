package integration

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// doctorRules returns the rules of both of the doctor's roles, each with a single resource or URL.
func (r *release) doctorRules() []rbacv1.PolicyRule {
	var single []rbacv1.PolicyRule
	for _, name := range []string{"kagenti-webhook-doctor", "kagenti-webhook-doctor-privileged"} {
		role, err := r.RbacV1().ClusterRoles().Get(r.t.Context(), name, metav1.GetOptions{})
		require.NoError(r.t, err)
		for _, rule := range role.Rules {
			if len(rule.NonResourceURLs) > 0 {
				single = append(single, rule)
			}
			for _, name := range rule.Resources {
				narrowed := rule
				narrowed.Resources = []string{name}
				single = append(single, narrowed)
			}
		}
	}
	return single
}

// rightOf names a rule of doctorRules.
func rightOf(rule rbacv1.PolicyRule) string {
	name := slices.Concat(rule.Resources, rule.NonResourceURLs)[0]
	if slices.Equal(rule.Verbs, []string{"create"}) {
		return "create " + name
	}
	return name
}

// userWith returns a new user who has those rules across the cluster.
func (r *release) userWith(policyRules []rbacv1.PolicyRule) string {
	r.t.Helper()
	name := uniqueObjectName("user")
	marker := rbacv1.PolicyRule{NonResourceURLs: []string{"/marker"}, Verbs: []string{"get"}}
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Rules:      slices.Concat(policyRules, []rbacv1.PolicyRule{marker}),
	}
	require.NoError(r.t, r.Client.Create(r.t.Context(), role))
	r.kubectl("create", "clusterrolebinding", name, "--clusterrole="+name, "--user="+name)
	r.awaitPermission(name, "get /marker")
	return name
}

var (
	checksOfNeeds  = []string{"sidecar-needs", "csi-driver"}
	checksOfAgents = slices.Concat(checksOfNeeds, []string{"pod-security", "agent-admission", "existing-pods"})
	// checksOfWorkloads also need every kind that may be an agent.
	checksOfWorkloads = slices.Concat(checksOfAgents, []string{"containers", "runtime-targets", "typos"})
	checksOfBackends  = []string{"deadlocks", "endpoints", "service-selectors", "network-policies"}
	checksOfServers   = []string{"ca-bundles", "serving-certificates", "services", "endpoints", "webhook-api"}
	checksOfInstall   = []string{"release", "values", "registration", "other-injectors", "crd", "server-permissions"}
	checksOfWebhooks  = slices.Concat(checksOfServers, checksOfBackends, []string{
		"control-plane", "wildcards", "workload-drift", "reinvocation", "overlap", "never-matches", "timeouts",
		"timeout-chain", "calls", "registration", "other-injectors", "dry-run", "agent-admission",
	})
)

// checksByRight lists the checks whose input each right reads, in the cluster of the test below.
var checksByRight = map[string][]string{
	"agentruntimes":                   slices.Concat(checksOfAgents, []string{"runtime-targets", "typos"}),
	"apiservices":                     slices.Concat(checksOfServers, []string{"extensions"}),
	"configmaps":                      slices.Concat(checksOfAgents, []string{"values", "registration", "dry-run"}),
	"create pods":                     {"dry-run", "agent-admission"},
	"create subjectaccessreviews":     {"server-permissions"},
	"cronjobs":                        checksOfWorkloads,
	"csidrivers":                      {"csi-driver"},
	"customresourcedefinitions":       slices.Concat(checksOfServers, []string{"crd", "crd-version", "crd-auth", "extensions", "calls"}),
	"daemonsets":                      slices.Concat(checksOfWorkloads, checksOfBackends),
	"deployments":                     slices.Concat(checksOfWorkloads, checksOfBackends, checksOfInstall),
	"endpointslices":                  {"endpoints"},
	"events":                          {"agent-admission", "containers"},
	"jobs":                            checksOfWorkloads,
	"limitranges":                     {"agent-admission"},
	"/metrics":                        {"calls"},
	"mutatingwebhookconfigurations":   checksOfWebhooks,
	"namespaces":                      slices.Concat(checksOfAgents, []string{"deadlocks", "control-plane", "dry-run"}),
	"networkpolicies":                 {"network-policies"},
	"nodes":                           {"kubernetes-version"},
	"pods":                            checksOfWorkloads,
	"replicasets":                     checksOfWorkloads,
	"secrets":                         {"release", "values", "sidecar-needs", "serving-certificates"},
	"services":                        slices.Concat(checksOfBackends, []string{"services", "serving-certificates"}),
	"statefulsets":                    slices.Concat(checksOfWorkloads, checksOfBackends),
	"validatingwebhookconfigurations": checksOfWebhooks,

	// A healthy cluster with the default values and no ready Pod gives the doctor no reason to use these.
	"mutatingadmissionpolicies":         {},
	"pods/portforward":                  {},
	"pods/proxy":                        {},
	"replicationcontrollers":            {},
	"sandboxes":                         {},
	"serviceaccounts":                   {},
	"validatingadmissionpolicybindings": {},
}

// applyWebhookBehindAService gives every check of a webhook something to look at. The webhook listens on its
// Service's ClusterIP, which is on loopback. It fails open, so only the counters can show that it answers.
func (r *release) applyWebhookBehindAService() {
	ca := testenv.NewCA("other", testenv.Year)
	leaf := ca.Issue("other.other.svc", testenv.Year)
	_, port, err := net.SplitHostPort(testenv.FreeAddress())
	require.NoError(r.t, err)
	r.apply(strings.ReplaceAll(webhookServer("other", 0)+readyEndpoints("other", 2), "port: 443", "port: "+port))
	r.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: mounted, namespace: other}, data: {tls.crt: %s}}",
		encoded(leaf.PEM())))

	clusterIP := r.kubectl("get", "service", "other", "-n", "other", "-o", "jsonpath={.spec.clusterIP}")
	listener, err := tls.Listen("tcp", net.JoinHostPort(clusterIP, port), &tls.Config{Certificates: []tls.Certificate{leaf.TLS()}})
	require.NoError(r.t, err)
	server := &http.Server{Handler: patchingHandler(r.t, func(*corev1.Pod) string { return "" })}
	go func() { _ = server.Serve(listener) }() // It ends when it is closed.
	r.t.Cleanup(func() { server.Close() })

	clientConfig := fmt.Sprintf("clientConfig: {service: {name: other, namespace: other, port: %s}, caBundle: %s}",
		port, encoded(ca.PEM()))
	r.apply(configuration("Validating", "other", only(r.name)+clientConfig+", failurePolicy: Ignore, "+rulesForPods))
	oneVersion := regexp.MustCompile(`.*name: v1,.*\n`).ReplaceAllString(widgetCRD(convertedBy(clientConfig)), "")
	r.apply(oneVersion)
}

func TestNoCheckPassesWhoseInputIsUnreadable(t *testing.T) {
	r := healthyWithNeeds(t, "rbac: {doctorRole: {create: true}}")
	r.applyWebhookBehindAService()
	r.setPodStatus("phase: Running")()
	all := r.doctorRules()

	// Each check that the table names passes with every right, so that it is the missing one that stops it.
	r.awaitNoFindings("doctor")
	fullUser := r.userWith(all)
	baseline, output := r.checkResults("--kube-as-user=" + fullUser)
	for _, rule := range all {
		names, isListed := checksByRight[rightOf(rule)]
		require.True(t, isListed, "say which checks need %s", rightOf(rule))
		for _, name := range names {
			// The check of the values has a finding that is ignored.
			require.Contains(t, []string{"passed", "ignored"}, baseline[name], "%s in %s", name, output.Stdout)
		}
	}

	assertNonePasses := func(t *testing.T, granted, withheld []rbacv1.PolicyRule) testenv.Output {
		results, output := r.checkResults("--kube-as-user=" + r.userWith(granted))
		for _, rule := range withheld {
			for _, name := range checksByRight[rightOf(rule)] {
				assert.Equal(t, "skipped", results[name], "%s without %s", name, rightOf(rule))
			}
		}
		assert.NotEqual(t, 1, output.ExitCode, "a read that is forbidden is no fault: %s", output.Stdout)
		return output
	}
	for i, rule := range all {
		r.subtest("without "+rightOf(rule), func(t *testing.T) {
			assertNonePasses(t, slices.Delete(slices.Clone(all), i, i+1), all[i:i+1])
		})
		r.subtest("with only the rights before "+rightOf(rule), func(t *testing.T) {
			output := assertNonePasses(t, all[:i], all[i:])
			if i == 0 {
				assert.Equal(t, 2, output.ExitCode)
			}
		})
	}
}
