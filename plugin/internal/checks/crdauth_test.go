package checks

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const keepsUnknown = "x-kubernetes-preserve-unknown-fields: true"

func runtimeCRD(manifest string) option {
	return func(f *fixture) {
		var in manifests.Input
		in.Add("crd.yaml", []byte(manifest))
		require.Empty(f.t, in.Problems)
		crdWithPolicy("keep")(f)
		edit(func(s *cluster.Snapshot) { s.RuntimeCRDs = in.Objects })(f)
	}
}

// crdWithSpec has that schema for spec, in its second version.
func crdWithSpec(schema string) option {
	return runtimeCRD(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ` + cluster.CRDName + `},
		spec: {versions: [{name: v0}, {name: v1alpha1, schema: {openAPIV3Schema: {properties: {spec: {` + schema + `}}}}}]}}`)
}

func TestCRDAuth(t *testing.T) {
	ours, err := os.ReadFile(filepath.Join("..", "..", "..", "crds", "agent.kagenti.dev_agentruntimes.yaml"))
	require.NoError(t, err)
	withAuth := func(schema string) option { return crdWithSpec("properties: {auth: {type: object, " + schema + "}}") }
	withoutAuth := crdWithSpec("properties: {type: {type: string}}")
	drops := func(severity finding.Severity, what string) []expected {
		return []expected{{
			code: codes.CRDDropsAuth, severity: severity, object: "CustomResourceDefinition " + cluster.CRDName,
			message: "drops " + what + " from", fix: "/spec/versions/1/schema",
		}}
	}
	reapply := drops(finding.Info, "spec.auth")
	reapply[0].fix = finding.ReapplyChart

	checkTable{
		check:          crdAuthCheck,
		base:           []option{installed()},
		skippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
		cases: []checkCase{
			{name: "ours", given: []option{runtimeCRD(string(ours))}},
			{name: "it keeps what it does not know", given: []option{crdWithSpec(keepsUnknown)}},
			{name: "patched", given: []option{crdWithSpec("properties: {auth: " + openAuthSchema + "}")}},
			{name: "no CRD", noEvidence: "there is no CRD"},
			{name: "no AgentRuntime", given: []option{withoutAuth}, want: drops(finding.Info, "spec.auth")},
			{
				name:  "no sign of auth",
				given: []option{withoutAuth, weatherAgent, agentRuntime("r", 2020, targetsWeather)},
				want:  drops(finding.Warning, "spec.auth"),
			},
			{name: "an agent requires auth", given: []option{withoutAuth, guardedAgent}, want: drops(finding.Error, "spec.auth")},
			{
				name: "kubectl has applied auth",
				given: []option{withoutAuth, agentRuntime("r", 2025, targetsWeather), edit(func(s *cluster.Snapshot) {
					s.RuntimeObjects[0].SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: `{"spec":{"auth":{}}}`})
				})},
				want: drops(finding.Error, "spec.auth"),
			},
			{
				name:  "only outbound",
				given: []option{withAuth("properties: {outbound: {type: array}}"), agentRuntime("r", 2020, withRules)},
				want:  drops(finding.Error, "spec.auth.inbound"),
			},
			{
				name:  "unknown fields of a route",
				given: []option{withAuth(keepsUnknown + ", properties: {outbound: {type: array, items: {type: object}}}")},
				want:  drops(finding.Info, "unknown fields of spec.auth.outbound[]"),
			},
			{
				name:  "blank fields",
				given: []option{withAuth(keepsUnknown + ", properties: {inbound: {type: object, " + keepsUnknown + "}}")},
				want:  drops(finding.Info, "a blank spec.auth.inbound"),
			},
			{
				name:  "the release's own",
				given: []option{withoutAuth, editInstall(func(install *cluster.Install) { install.RenderedCRD = true })},
				want:  reapply,
			},
		},
	}.run(t)
}
