package rejection

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestParse(t *testing.T) {
	const preamble = `create Pod a-0 in StatefulSet a failed error: pods "a-0" is forbidden: `
	tests := []struct {
		reason   string
		wantKind Kind
		wantName string
	}{
		{reason: `failed calling webhook "a.b": connection refused`, wantKind: FailedCall, wantName: "a.b"},
		{reason: `admission webhook "a.b" denied the request: no`, wantKind: Denial, wantName: "a.b"},
		{reason: `admission webhook "a" denied the request: failed calling webhook "b"`, wantKind: Denial, wantName: "a"},
		{reason: `admission webhook "a.b" does not support dry run`, wantKind: NoDryRun, wantName: "a.b"},
		{reason: "Timeout: request did not complete within requested timeout", wantKind: Timeout},
		{reason: "exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1", wantKind: QuotaExceeded, wantName: "q"},
		{reason: "failed quota: q: must specify limits.cpu for: app", wantKind: QuotaNeedsResources, wantName: "q"},
		{reason: "[minimum cpu usage per Container is 100m, but request is 50m, ...]", wantKind: LimitRange},
		{reason: "cpu max limit to request ratio per Container is 2, but provided ratio is 4", wantKind: LimitRange},
		{reason: `violates PodSecurity "baseline:latest": hostPort`, wantKind: PodSecurity},
		{reason: "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no", wantKind: Policy, wantName: "p"},
		{
			reason:   `error looking up service account team/a: serviceaccount "a" not found`,
			wantKind: MissingAccount,
			wantName: "a",
		},
		{reason: `User "u" cannot create resource "pods" in API group ""`, wantKind: NotAllowed},
		{reason: "expression 'a\n&& b' resulted in error: no such key: b", wantKind: FailedCondition},
		{reason: "[expression 'a' resulted in error: x, expression 'b' resulted in error: y]", wantKind: FailedCondition},
		{
			reason:   "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: expression 'a' resulted in error: x",
			wantKind: Policy,
			wantName: "p",
		},
		{reason: "no PriorityClass with name p was found", wantKind: Unknown},
	}
	for _, test := range tests {
		want := Rejection{Kind: test.wantKind, Name: test.wantName, Reason: test.reason}
		assert.Equal(t, want, Parse(preamble+test.reason))
	}
}

// The formats are those of the two dispatchers in k8s.io/apiserver. Only the validating one adds a preamble.
func TestParseNamesAPolicyWithOrWithoutItsBinding(t *testing.T) {
	const forbidden = `Error creating: pods "a-0" is forbidden: `
	for reason, preamble := range map[string]string{
		"ValidatingAdmissionPolicy 'p.a' denied request: failed to configure policy: failed to find resource referenced by paramKind": forbidden,
		"ValidatingAdmissionPolicy 'p.a' denied request: unrecognized failure policy: 'Other'":                                        forbidden,
		"ValidatingAdmissionPolicy 'p.a' with binding 'b' denied request: failed to configure binding: no params found":               forbidden,
		`policy "p.a" denied request: failed to configure policy: failed to find resource referenced by paramKind`:                    "Error creating: ",
		"policy 'p.a' with binding 'b' denied request: failed to configure binding: no params found":                                  "Error creating: ",
	} {
		assert.Equal(t, Rejection{Kind: Policy, Name: "p.a", Reason: reason}, Parse(preamble+reason))
	}
	assert.Equal(t, Denial, Parse(`admission webhook "a" denied the request: policy "p" denied request: no`).Kind)
}

func TestQuotaUsageLeavesOutAnAbsurdAmount(t *testing.T) {
	rejected := Parse("exceeded quota: q, requested: cpu=1500m,memory=1e999999999, used: cpu=2,memory=0, limited: ...")

	requested, used := rejected.QuotaUsage()

	assert.Equal(t, "1500m", requested.Cpu().String())
	assert.NotContains(t, requested, corev1.ResourceMemory)
	assert.Equal(t, "2", used.Cpu().String())
}
