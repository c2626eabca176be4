package install

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var crdCheck = checks.Check{
	Name:    "crd",
	Title:   "AgentRuntime CRD",
	Needs:   []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
	Applies: (*cluster.Snapshot).MayBeInstalled,
	Run:     checkCRD,
}

// checkCRD finds an AgentRuntime CRD that is missing, or that Helm could delete with the release.
func checkCRD(in *checks.Input) finding.List {
	subject := finding.About("CustomResourceDefinition", "", cluster.CRDName)
	if len(in.RuntimeCRDs) == 0 {
		return finding.List{finding.New(codes.CRDMissing, subject,
			"it does not exist, so no AgentRuntime can be created and every agent gets the defaults").
			WithFix("install kagenti-operator, or set crds.install to true and " + finding.ReapplyChart)}
	}
	isUnprotected := func(crd manifests.Object) bool {
		return crd.GetName() == cluster.CRDName && crd.GetAnnotations()["helm.sh/resource-policy"] != "keep"
	}
	if releaseOwnsCRD(in.Install) && slices.ContainsFunc(in.RuntimeCRDs, isUnprotected) {
		f := finding.New(codes.CRDUnprotected, subject,
			"it has lost its helm.sh/resource-policy annotation, so Helm may delete it and all AgentRuntimes")
		return finding.List{f.WithRemedy(finding.Remedy{
			Advice:  "restore the annotation",
			Command: finding.Kubectl("", "annotate", "crd", cluster.CRDName, "helm.sh/resource-policy=keep", "--overwrite"),
		})}
	}
	return nil
}

// releaseOwnsCRD looks at the webhook configuration too, because the ConfigMaps may be missing or unread.
func releaseOwnsCRD(install *cluster.Install) bool {
	if install.RenderedCRD {
		return true
	}
	return install.Webhook != nil && install.Webhook.Configuration.GetAnnotations()[cluster.RenderedCRDKey] != ""
}

var crdVersionCheck = checks.Check{
	Name:          "crd-version",
	Title:         "AgentRuntime CRD version",
	Needs:         []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
	Applies:       (*cluster.Snapshot).MayBeInstalled,
	WhyNoEvidence: noCRD,
	Run:           checkCRDVersion,
}

func noCRD(in *checks.Input) string {
	return checks.UnlessFound(len(in.RuntimeCRDs) > 0, "there is no CRD")
}

// checkCRDVersion finds the AgentRuntime CRDs whose objects the server cannot read.
func checkCRDVersion(in *checks.Input) finding.List {
	version := v1alpha1.GroupVersion.Version
	var found finding.List
	for _, name := range in.UnservedCRDs {
		found = append(found, finding.New(codes.CRDVersionNotServed, finding.About("CustomResourceDefinition", "", name),
			"it does not serve "+version+", so the server cannot read its AgentRuntimes, and refuses new agents' Pods").
			WithFix("list "+version+" in its spec.versions with served: true, "+
				"or install a version of the operator whose CRD does"))
	}
	return found
}

var crdAuthCheck = checks.Check{
	Name:          "crd-auth",
	Title:         "Rules in the AgentRuntime CRD",
	Needs:         []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
	Applies:       (*cluster.Snapshot).MayBeInstalled,
	WhyNoEvidence: noCRD,
	Run:           checkCRDAuth,
}

// openAuthSchema keeps whatever is written under auth, and leaves its validation to the webhook.
const openAuthSchema = `{"type":"object","nullable":true,"x-kubernetes-preserve-unknown-fields":true}`

// checkCRDAuth finds the CRDs from whose objects the API server removes rules, or mistakes in them, before the webhook sees those.
func checkCRDAuth(in *checks.Input) finding.List {
	var found finding.List
	for _, crd := range in.RuntimeCRDs {
		dropped, patch := droppedByCRD(crd)
		if len(dropped) == 0 {
			continue
		}
		remedy := finding.Remedy{
			Advice: "have its owner keep all of spec.auth, or patch it now and after each of the owner's upgrades; " +
				"then apply the AgentRuntimes again",
			Command: finding.Kubectl("", "patch", "crd", crd.GetName(), "--type=json", "-p", patch),
		}
		if crd.GetName() == cluster.CRDName && releaseOwnsCRD(in.Install) {
			remedy = finding.Remedy{Advice: finding.ReapplyChart + "; then apply the AgentRuntimes again"}
		}
		f := finding.New(codes.CRDDropsAuth, finding.About("CustomResourceDefinition", "", crd.GetName()),
			"the API server drops "+lists.Summarize(dropped)+" from its AgentRuntimes, so Pods can start without their rules").
			WithSeverity(severityOfDroppedAuth(in))
		found.Add(f.WithRemedy(remedy))
	}
	return found
}

// severityOfDroppedAuth warns even without a sign of auth, since what was dropped leaves none.
func severityOfDroppedAuth(in *checks.Input) finding.Severity {
	runtimes := in.Runtimes.All()
	switch {
	case slices.ContainsFunc(in.RuntimeObjects, wasAppliedWithAuth), slices.ContainsFunc(runtimes, (*v1alpha1.AgentRuntime).HasAuth):
		return finding.Error
	case slices.ContainsFunc(in.All(), (*agents.Agent).RequiresAuth):
		return finding.Error
	case len(runtimes) > 0 || in.IsUnread(cluster.SourceRuntimes):
		return finding.Warning
	default:
		return finding.Info
	}
}

// wasAppliedWithAuth reports whether kubectl has recorded auth in an AgentRuntime, which its CRD may have dropped since.
func wasAppliedWithAuth(runtime manifests.Object) bool {
	return strings.Contains(runtime.GetAnnotations()[corev1.LastAppliedConfigAnnotation], `"auth":`)
}

// openAPISchema has the parts of a schema that decide what the API server drops.
type openAPISchema struct {
	Properties           map[string]*openAPISchema `json:"properties"`
	Items                *openAPISchema            `json:"items"`
	AdditionalProperties any                       `json:"additionalProperties"`
	Type                 string                    `json:"type"`
	Nullable             bool                      `json:"nullable"`
	KeepsUnknown         bool                      `json:"x-kubernetes-preserve-unknown-fields"`
}

// droppedByCRD looks at the version that the server reads, and at the one that is stored. The patch cures both.
func droppedByCRD(crd manifests.Object) (dropped []string, patch string) {
	var versions []struct {
		Name    string `json:"name"`
		Storage bool   `json:"storage"`
		Schema  struct {
			Root openAPISchema `json:"openAPIV3Schema"`
		} `json:"schema"`
	}
	manifests.Decode(crd, &versions, new(finding.List), "spec", "versions") // The API server has validated them.

	var operations []string
	for i, version := range versions {
		lost := droppedAuth(&version.Schema.Root)
		if len(lost) == 0 || version.Name != v1alpha1.GroupVersion.Version && !version.Storage {
			continue
		}
		dropped = append(dropped, lost...)
		path := fmt.Sprintf("/spec/versions/%d/schema/openAPIV3Schema/properties/spec/properties/auth", i)
		operations = append(operations, fmt.Sprintf(`{"op":"add","path":%q,"value":%s}`, path, openAuthSchema))
	}
	return dropped, "[" + strings.Join(operations, ",") + "]"
}

func droppedAuth(root *openAPISchema) []string {
	schema := root
	for _, field := range []string{"spec", "auth"} {
		child := schema.Properties[field]
		switch {
		case child == nil && schema.KeepsUnknown:
			return nil
		case child == nil:
			return []string{"spec.auth"}
		}
		schema = child
	}
	if schema.Properties["inbound"] == nil && !schema.KeepsUnknown {
		return []string{"spec.auth.inbound"}
	}
	return droppedUnder(schema, "spec.auth")
}

func droppedUnder(schema *openAPISchema, path string) []string {
	if schema.Items != nil {
		items := *schema.Items
		items.KeepsUnknown = items.KeepsUnknown || schema.KeepsUnknown
		return droppedUnder(&items, path+"[]")
	}
	var dropped []string
	if schema.Type == "object" && !schema.KeepsUnknown && schema.AdditionalProperties == nil {
		dropped = append(dropped, "unknown fields of "+path)
	}
	for name, field := range schema.Properties {
		fieldPath := path + "." + name
		// A field that is left blank would then loosen the rules, in place of refusing the Pod.
		if !field.Nullable && strings.HasPrefix(fieldPath, "spec.auth.inbound") {
			dropped = append(dropped, "a blank "+fieldPath)
		}
		dropped = append(dropped, droppedUnder(field, fieldPath)...)
	}
	return dropped
}
