package integration

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestAnAppTeamChecksItsOwnNamespace(t *testing.T) {
	r := healthyWithNeeds(t, "")
	for _, role := range []string{"edit", "view"} {
		r.kubectl("create", "rolebinding", role, "--clusterrole="+role, "--user="+role)
		r.awaitPermission(role, "list agentruntimes")
	}
	doctorAs := func(user string) []string { return []string{"--agent-namespace", r.name, "--kube-as-user", user} }
	codesFor := func(user string) []string {
		findings, _ := kagenti(r.t, r.Cluster, append([]string{"doctor"}, doctorAs(user)...)...)
		return severitiesAndCodes(findings)
	}

	r.subtest("a healthy namespace", func(t *testing.T) {
		results, output := r.checkResults(doctorAs("edit")...)
		assert.Zero(t, output.ExitCode)
		for _, name := range []string{"sidecar-needs", "agent-admission", "existing-pods"} {
			assert.Equal(t, "passed", results[name], name)
		}
		assert.Equal(t, "skipped", results["csi-driver"])
	})

	r.subtest("an administrator skips nothing", func(t *testing.T) {
		findings, _ := kagenti(t, r.Cluster, "doctor", "--agent-namespace", r.name, ignorePartialProtection)
		assert.Empty(t, findings)
	})

	r.subtest("a namespace that does not exist", func(t *testing.T) {
		output := r.Run(t.Context(), testenv.Helm4, "kagenti", "doctor", "--agent-namespace", "absent")
		assert.Equal(t, 2, output.ExitCode)
		assert.Contains(t, output.Stderr, `there is no namespace "absent"`)
	})

	r.subtest("a change of the values", func(t *testing.T) {
		r.mustUpgrade(valuesWithNeeds, "--set", "defaults.spiffe.trustDomain=new.example")
		r.awaitTrustDomain("new.example")
		assert.Contains(t, codesFor("edit"), "warning pods-outdated")
	})

	r.subtest("a missing ConfigMap and a quota", func(t *testing.T) {
		r.kubectl("delete", "configmap", "authbridge-config")
		r.applySmallQuota()
		r.apply(blockedStatefulSet)

		for _, user := range []string{"edit", "view"} {
			eventually(t, func(t *assert.CollectT) {
				assert.Subset(t, codesFor(user), []string{"error configmap-missing", "error pods-rejected"})
			})
		}
	})

	r.subtest("explain sends the workload's own Pod", func(t *testing.T) {
		explainCase{
			name:         "a quota",
			args:         "statefulset/blocked --kube-as-user=edit",
			wantExitCode: 1,
			want:         []string{"a new Pod is refused", "✗ dry run", "exceeded quota: small"},
		}.run(t, r)
	})
}

func TestTheDoctorReadsOnlyTheSecretsThatItNeeds(t *testing.T) {
	r := healthyWithCredentials(t, "")
	for i := range 9 {
		require.NoError(t, r.CreateNamespace(t.Context(), fmt.Sprintf("team%d", i), map[string]string{"kagenti-enabled": "true"}))
	}
	r.kubectl("create", "serviceaccount", "doctor")
	r.kubectl("create", "clusterrolebinding", "doctor", "--clusterrole=cluster-admin", "--serviceaccount="+r.name+":doctor")
	r.awaitPermission("system:serviceaccount:"+r.name+":doctor", "list secrets")
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, r.WriteKubeconfigFor(t.Context(), r.name, "doctor", kubeconfig))

	kagenti(t, r.Cluster, "doctor", "--kubeconfig", kubeconfig)

	calls, err := r.CallsBy(r.name, "doctor")
	require.NoError(t, err)
	var secrets []string
	dryRunNamespaces := sets.New[string]()
	for _, call := range calls {
		isHelmRecord := strings.Contains(call.RequestURI, "owner%3Dhelm")
		if call.ObjectRef.Resource == "secrets" && !isHelmRecord {
			secrets = append(secrets, call.Verb+" "+call.ObjectRef.Name)
		}
		if call.ObjectRef.Resource == "pods" && call.Verb == "create" {
			assert.Contains(t, call.RequestURI, "dryRun=All")
			dryRunNamespaces.Insert(call.ObjectRef.Namespace)
		}
	}
	assert.Equal(t, []string{"get credentials"}, secrets)
	assert.True(t, dryRunNamespaces.HasAll(r.name, "team0", "team8"), dryRunNamespaces)
}

// checkResults runs the doctor, and returns the result of each check by its name.
func (r *release) checkResults(args ...string) (map[string]string, testenv.Output) {
	r.t.Helper()
	_, output := kagenti(r.t, r.Cluster, slices.Concat([]string{"doctor"}, r.ignoreFlags, args)...)
	var report struct {
		Checks []struct{ Name, Result string }
	}
	require.NoError(r.t, json.Unmarshal([]byte(output.Stdout), &report))

	results := map[string]string{}
	for _, check := range report.Checks {
		results[check.Name] = check.Result
	}
	return results, output
}
