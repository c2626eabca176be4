package gitops

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// fieldSet sorts the fields of one mapping. Each list is of names, separated by spaces.
type fieldSet struct {
	// applied fields are read as their tool reads them.
	applied string
	// harmless ones say when, whether or as whom the tool acts, and not what it applies.
	harmless string
	// notChecked ones can change a Pod or our values, and are reported when they are set. So is any field in no list.
	notChecked string
}

// fieldTable has the fields under spec, as of Flux's APIs kustomize v1, helm v2 and source v1, and of Argo CD 3.6.
// A field that has no row of its own is not looked into. A list has the row of its items.
var fieldTable = map[string]fieldSet{
	"Kustomization": {
		applied: "path sourceRef targetNamespace namePrefix nameSuffix patches patchesStrategicMerge patchesJson6902 images " +
			"components ignoreMissingComponents commonMetadata buildMetadata postBuild kubeConfig",
		// An encrypted value is reported where it is used.
		harmless: "interval retryInterval timeout wait prune force suspend deletionPolicy dependsOn healthChecks " +
			"healthCheckExprs serviceAccountName validation ignore decryption",
	},
	"Kustomization.patches":                  {applied: "patch target"},
	"Kustomization.images":                   {applied: "name newName newTag digest"},
	"Kustomization.commonMetadata":           {applied: "labels annotations"},
	"Kustomization.postBuild":                {applied: "substitute substituteFrom substituteStrategy"},
	"Kustomization.postBuild.substituteFrom": {applied: "kind name optional"},

	"GitRepository": {
		applied:    "url ref ignore",
		harmless:   "interval timeout suspend secretRef proxySecretRef provider serviceAccountName verify recurseSubmodules",
		notChecked: "include sparseCheckout",
	},

	"HelmRelease": {
		applied: "chart chartRef releaseName targetNamespace values valuesFrom postRenderers commonMetadata kubeConfig",
		harmless: "interval timeout suspend dependsOn storageNamespace serviceAccountName persistentClient maxHistory " +
			"driftDetection healthCheckExprs waitStrategy postRenderStrategy install upgrade test rollback uninstall",
	},
	"HelmRelease.chart": {applied: "spec", harmless: "metadata"},
	"HelmRelease.chart.spec": {
		applied:    "chart version sourceRef valuesFiles ignoreMissingValuesFiles",
		harmless:   "interval reconcileStrategy verify suspend",
		notChecked: "valuesFile",
	},
	"HelmRelease.valuesFrom":              {applied: "kind name valuesKey targetPath literal optional"},
	"HelmRelease.postRenderers":           {applied: "kustomize"},
	"HelmRelease.postRenderers.kustomize": {applied: "patches images", notChecked: "patchesStrategicMerge patchesJson6902"},
	"HelmRelease.install": {
		harmless: "crds skipCRDs createNamespace remediation replace strategy timeout serverSideApply disableHooks disableWait " +
			"disableWaitForJobs disableOpenAPIValidation disableSchemaValidation disableTakeOwnership",
	},
	"HelmRelease.upgrade": {
		harmless: "crds force cleanupOnFail remediation strategy timeout serverSideApply chartNameChangeStrategy disableHooks " +
			"disableWait disableWaitForJobs disableOpenAPIValidation disableSchemaValidation disableTakeOwnership",
		notChecked: "preserveValues",
	},

	"Application": {
		applied:  "source sources sourceHydrator destination project syncPolicy",
		harmless: "ignoreDifferences info revisionHistoryLimit",
	},
	"Application.destination":    {applied: "namespace name server"},
	"Application.sourceHydrator": {applied: "drySource", harmless: "syncSource hydrateTo"},
	"Application.syncPolicy":     {applied: "managedNamespaceMetadata syncOptions", harmless: "automated retry"},
	"Application.source": {
		applied:    "repoURL targetRevision tagPrefix path chart ref helm kustomize directory",
		harmless:   "name",
		notChecked: "plugin",
	},
	"Application.source.directory": {applied: "recurse include exclude disableExtensionFilter", notChecked: "jsonnet"},
	"Application.source.helm": {
		applied: "releaseName namespace valueFiles ignoreMissingValueFiles values valuesObject parameters fileParameters " +
			"kubeVersion apiVersions",
		harmless: "version passCredentials skipCrds skipTests skipSchemaValidation",
	},
	"Application.source.helm.parameters":     {applied: "name value forceString"},
	"Application.source.helm.fileParameters": {applied: "name path"},
	"Application.source.kustomize": {
		applied: "namespace namePrefix nameSuffix images replicas patches components ignoreMissingComponents commonLabels " +
			"labelWithoutSelector labelIncludeTemplates commonAnnotations commonAnnotationsEnvsubst",
		// The last two are only for helmCharts, which are reported where they are used.
		harmless: "version forceCommonLabels forceCommonAnnotations kubeVersion apiVersions",
	},

	"ApplicationSet": {
		applied:  "generators template templatePatch goTemplate goTemplateOptions",
		harmless: "strategy syncPolicy preservedFields ignoreApplicationDifferences applyNestedSelectors",
	},
	"ApplicationSet.generators": {
		applied:    "list git matrix selector",
		notChecked: "clusters clusterDecisionResource merge plugin pullRequest scmProvider",
	},
	"ApplicationSet.generators.list":   {applied: "elements elementsYaml", notChecked: "template"},
	"ApplicationSet.generators.matrix": {applied: "generators", notChecked: "template"},
	"ApplicationSet.generators.git": {
		applied:    "repoURL revision directories files pathParamPrefix values",
		harmless:   "requeueAfterSeconds",
		notChecked: "template",
	},
}

// sameFields names the row for a field that has the fields of another.
var sameFields = map[string]string{
	"HelmChart":                  "HelmRelease.chart.spec",
	"HelmRelease.commonMetadata": "Kustomization.commonMetadata",
	"HelmRelease.postRenderers.kustomize.patches": "Kustomization.patches",
	"HelmRelease.postRenderers.kustomize.images":  "Kustomization.images",
	"Application.sources":                         "Application.source",
	"Application.sourceHydrator.drySource":        "Application.source",
	"ApplicationSet.generators.matrix.generators": "ApplicationSet.generators",
}

// checkFields reports each field of the applier that is not applied and may matter.
func (a *applier) checkFields() {
	if a.tool != otherTool {
		a.checkFieldsOf(a.Object, a.GetKind(), field{"spec"})
	}
}

func (a *applier) checkFieldsOf(object manifests.Object, row string, at field) {
	row = cmp.Or(sameFields[row], row)
	set, hasRow := fieldTable[row]
	if !hasRow {
		return
	}
	for _, item := range itemsOf(object, at) {
		a.checkFieldsOf(object, row, item)
	}

	values, _ := object.Field(at...).(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		isIn := func(names string) bool { return slices.Contains(strings.Fields(names), name) }
		report := func(cause, fix string) {
			cause = fmt.Sprintf(cause, strings.Join(at.to(name), "."))
			a.applied.Problems.Add(finding.NotChecked(object.Subject(at.to(name)...), finding.InDoubt, cause, fix))
		}
		switch {
		case isIn(set.applied) || isIn(set.harmless):
			a.checkFieldsOf(object, row+"."+name, at.to(name))
		case !isIn(set.notChecked):
			report("the plugin does not know its field %.200s, which is not applied",
				"correct its spelling or indentation, or update the plugin")
		case name == "clusters" && a.Field(at.to(name, "template")...) == nil && a.variesOnlyInCluster():
			f := finding.NotChecked(object.Subject(at.to(name)...), finding.DoubtIfChanged,
				"the plugin cannot list the clusters that it picks", "make sure that each of them runs the webhook")
			f.Unchecked = fmt.Sprint(values)
			a.applied.Problems.Add(f)
		case isSet(values[name]) || name == "plugin" || row == "ApplicationSet.generators":
			report("its field %s is not applied", "review by hand what it does; or "+pipeInstead)
		}
	}
}

// isSet is false for a value that only spells out the default. An empty generator or plugin is no such value.
func isSet(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), isSet)
	case []any:
		return len(value) > 0
	default:
		return value != nil && value != false && value != ""
	}
}
