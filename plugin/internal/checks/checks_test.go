package checks

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

// These depend on versions of Kubernetes that the integration tests do not run.
func TestFindingsThatDependOnTheClustersVersion(t *testing.T) {
	var in manifests.Input
	in.Add("reviews.yaml", []byte(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: a},
  webhooks: [{name: a, rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: [tokenreviews]}]}]}`))
	for version, want := range map[string][]finding.Code{
		"v1.28.9-eks-1": {finding.ClusterTooOld, finding.InterceptsTokenReviews},
		"v1.36.4":       {finding.InterceptsTokenReviews},
		"v1.37.0":       nil,
	} {
		s := snapshot.FromManifests(in.Objects, "default")
		s.Live, s.ServerVersion = true, version
		var got []finding.Code
		for _, section := range Run(s, Options{}, []Group{{Checks: []Check{kubernetesVersionCheck, controlPlaneCheck}}}) {
			for _, f := range section.Findings {
				got = append(got, f.Code)
			}
		}
		assert.Equal(t, want, got, version)
	}
}
