package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const keepsUnknown = "x-kubernetes-preserve-unknown-fields: true"

func runtimeCRD(manifest string) Option {
	return func(f *Fixture) {
		var in manifests.Input
		in.Add("crd.yaml", []byte(manifest))
		require.Empty(f.T, in.Problems)
		crdWithPolicy("keep")(f)
		Edit(func(s *cluster.Snapshot) { s.RuntimeCRDs = in.Objects })(f)
	}
}

// crdWithSpec has that schema for spec, in its second version.
func crdWithSpec(schema string) Option {
	return runtimeCRD(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ` + cluster.CRDName + `},
		spec: {versions: [{name: v0}, {name: v1alpha1, schema: {openAPIV3Schema: {properties: {spec: {` + schema + `}}}}}]}}`)
}

func TestCRDAuth(t *testing.T) {
	ours, err := os.ReadFile(filepath.Join("..", "..", "..", "..", "crds", "agent.kagenti.dev_agentruntimes.yaml"))
	require.NoError(t, err)
	withAuth := func(schema string) Option { return crdWithSpec("properties: {auth: {type: object, " + schema + "}}") }
	withoutAuth := crdWithSpec("properties: {type: {type: string}}")
	drops := func(severity finding.Severity, what string) []Expected {
		return []Expected{{
			Code: codes.CRDDropsAuth, Severity: severity, Object: "CustomResourceDefinition " + cluster.CRDName,
			Message: "drops " + what + " from", Fix: "/spec/versions/1/schema",
		}}
	}
	reapply := drops(finding.Info, "spec.auth")
	reapply[0].Fix = finding.ReapplyChart

	Table{
		Check:          crdAuthCheck,
		Base:           []Option{Installed()},
		SkippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
		Cases: []Case{
			{Name: "ours", Given: []Option{runtimeCRD(string(ours))}},
			{Name: "it keeps what it does not know", Given: []Option{crdWithSpec(keepsUnknown)}},
			{Name: "patched", Given: []Option{crdWithSpec("properties: {auth: " + openAuthSchema + "}")}},
			{Name: "no CRD", NoEvidence: "there is no CRD"},
			{Name: "no AgentRuntime", Given: []Option{withoutAuth}, Want: drops(finding.Info, "spec.auth")},
			{
				Name:  "no sign of auth",
				Given: []Option{withoutAuth, WeatherAgent, AgentRuntime("r", 2020, TargetsWeather)},
				Want:  drops(finding.Warning, "spec.auth"),
			},
			{Name: "an agent requires auth", Given: []Option{withoutAuth, GuardedAgent}, Want: drops(finding.Error, "spec.auth")},
			{
				Name: "kubectl has applied auth",
				Given: []Option{withoutAuth, AgentRuntime("r", 2025, TargetsWeather), Edit(func(s *cluster.Snapshot) {
					s.RuntimeObjects[0].SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: `{"spec":{"auth":{}}}`})
				})},
				Want: drops(finding.Error, "spec.auth"),
			},
			{
				Name:  "only outbound",
				Given: []Option{withAuth("properties: {outbound: {type: array}}"), AgentRuntime("r", 2020, WithRules)},
				Want:  drops(finding.Error, "spec.auth.inbound"),
			},
			{
				Name:  "unknown fields of a route",
				Given: []Option{withAuth(keepsUnknown + ", properties: {outbound: {type: array, items: {type: object}}}")},
				Want:  drops(finding.Info, "unknown fields of spec.auth.outbound[]"),
			},
			{
				Name:  "blank fields",
				Given: []Option{withAuth(keepsUnknown + ", properties: {inbound: {type: object, " + keepsUnknown + "}}")},
				Want:  drops(finding.Info, "a blank spec.auth.inbound"),
			},
			{
				Name:  "the release's own",
				Given: []Option{withoutAuth, EditInstall(func(install *cluster.Install) { install.RenderedCRD = true })},
				Want:  reapply,
			},
		},
	}.Run(t)
}
