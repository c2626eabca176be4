package gitops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// argoSources returns the sources under an Application's spec. Argo CD ignores source if there are others.
func argoSources(application manifests.Object, spec field) []field {
	if dry := spec.to("sourceHydrator", "drySource"); application.Field(dry...) != nil {
		return []field{dry}
	}
	if sources := itemsOf(application, spec.to("sources")); len(sources) > 0 {
		return sources
	}
	return []field{spec.to("source")}
}

// applyApplication does what Argo CD's repo-server does for each source.
func (a *applier) applyApplication() {
	a.destination = cmp.Or(a.Text("spec", "destination", "name"), a.Text("spec", "destination", "server"), manifests.OwnCluster)
	if strings.HasPrefix(a.destination, "https://kubernetes.default.svc") {
		a.destination = manifests.OwnCluster
	} else if strings.Contains(a.destination, manifests.UnknownValue) {
		a.destination = ""
	}

	a.addManagedNamespace()
	for _, source := range argoSources(a.Object, field{"spec"}) {
		a.applySource(source)
	}
	for _, object := range a.applied.Objects {
		object.DefaultNamespace(a.argoNamespace())
	}
	// Of the objects with one name, the last wins. An object without a name has no namesake.
	slices.Reverse(a.applied.Objects)
	a.applied.Objects = lists.FirstOfEach(a.applied.Objects, func(object manifests.Object) string {
		name := cmp.Or(object.GetName(), fmt.Sprintf("%p", object.Unstructured))
		return object.GroupVersionKind().GroupKind().String() + " " + object.GetNamespace() + "/" + name
	})
	slices.Reverse(a.applied.Objects)
}

func (a *applier) argoNamespace() string {
	return a.Text("spec", "destination", "namespace")
}

// addManagedNamespace adds the Namespace that Argo CD labels, since its labels can exclude every agent in it.
func (a *applier) addManagedNamespace() {
	at := field{"spec", "syncPolicy", "managedNamespaceMetadata"}
	metadata, isManaged := a.Field(at...).(map[string]any)
	options, _ := a.Field("spec", "syncPolicy", "syncOptions").([]any)
	if isManaged && slices.Contains(options, any("CreateNamespace=true")) {
		namespace := a.With(map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": maps.Clone(metadata)}, at...)
		namespace.SetName(a.argoNamespace())
		a.applied.Objects = append(a.applied.Objects, namespace)
	}
}

func (a *applier) argoRepository(source field) repository {
	return repository{
		url:      a.Text(source.to("repoURL")...),
		revision: a.Text(source.to("tagPrefix")...) + a.Text(source.to("targetRevision")...),
	}
}

func (a *applier) applySource(source field) {
	has := func(name string) bool { return a.Field(source.to(name)...) != nil }
	inRepository := a.Text(source.to("path")...)
	if has("chart") {
		a.install(a.argoRelease(source, ""), "")
		return
	}
	if inRepository == "" && (has("ref") || !has("repoURL")) {
		return
	}

	from := a.argoRepository(source)
	root, folder := a.folderIn(from, inRepository, source.to("targetRevision"))
	if folder == "" {
		a.applyAbsentSource(source, from, inRepository)
		return
	}
	err := a.applyOverrides(source, folder)
	// Argo CD drops a section that only spells out the defaults.
	uses := func(name string) bool { return isSet(a.Field(source.to(name)...)) }
	isDiscovered := !uses("helm") && !uses("kustomize") && !uses("directory")
	switch {
	case err != nil:
	case has("plugin"):
		a.pluginFolders = append(a.pluginFolders, folder)
		a.unseenIn = append(a.unseenIn, a.argoNamespace())
		a.concernsUs = a.concernsUs || folderMentionsAgents(folder)
	case uses("helm") || isDiscovered && a.hasChartAt(inRepository):
		if !a.hasChartAt(inRepository) {
			folder = ""
		}
		a.install(a.argoRelease(source, folder), root)
	case uses("kustomize") || isDiscovered && manifests.KustomizationIn(folder) != "":
		err = a.buildLikeArgo(source, root, folder)
	default:
		err = a.readDirectory(source.to("directory"), root, folder)
	}
	if err != nil {
		a.fail(err)
	}
}

// applyAbsentSource is for a path that the checkout does not have. It may be that of our own chart.
func (a *applier) applyAbsentSource(source field, from repository, inRepository string) {
	r := a.argoRelease(source, "")
	if r.Likelihood() >= OurRepository || a.Field(source.to("helm")...) != nil {
		a.install(r, "")
		return
	}
	a.releases = append(a.releases, r)
	a.reportNotInCheckout(from, inRepository, a.argoNamespace(), source.to("path"))
	// A path with a variable may lead to any folder under its start.
	start := literalStart(inRepository)
	if _, folder := a.locate(start); folder != "" && start != inRepository {
		a.folders = append(a.folders, folder)
		a.concernsUs = a.concernsUs || folderMentionsAgents(folder)
	}
}

// applyOverrides merges the files in which a folder sets its own parameters, as Argo CD Image Updater does.
func (a *applier) applyOverrides(source field, folder string) error {
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + a.GetName() + ".yaml"} {
		file := filepath.Join(folder, name)
		if !manifests.LiesIn(folder, file) {
			continue
		}
		var overrides Values
		overrides.AddFile(file)
		if overrides.Problems.Has(finding.Error) {
			return fmt.Errorf("%s: %s", file, overrides.Problems[0].Message)
		}
		for _, fixed := range []string{"chart", "path", "repoURL", "targetRevision"} {
			delete(overrides.Tree, fixed)
		}
		fields, _ := a.Field(source...).(map[string]any)
		if err := mergePatch(fields, overrides.Tree); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		a.checkFieldsOf(a.Object, "Application.source", source)
	}
	return nil
}

// mergePatch changes the fields in place, by the rules of a JSON merge patch.
func mergePatch(fields, patch map[string]any) error {
	if len(patch) == 0 {
		return nil
	}
	original, _ := json.Marshal(fields) // Both were decoded from JSON.
	changes, _ := json.Marshal(patch)
	merged, err := jsonpatch.MergePatch(original, changes)
	if err != nil {
		return err
	}
	clear(fields)
	return kjson.Unmarshal(merged, &fields)
}

// expandEnv replaces the variables of Argo CD's build environment. As there, any other becomes empty.
func (a *applier) expandEnv(source field, text string) string {
	return os.Expand(text, func(name string) string {
		if strings.HasPrefix(name, "ARGOCD_APP_REVISION") {
			return standIn("revision")
		}
		return map[string]string{
			"$":                                 "$",
			"ARGOCD_APP_NAME":                   a.GetName(),
			"ARGOCD_APP_NAMESPACE":              a.argoNamespace(),
			"ARGOCD_APP_PROJECT_NAME":           a.Text("spec", "project"),
			"ARGOCD_APP_SOURCE_PATH":            a.Text(source.to("path")...),
			"ARGOCD_APP_SOURCE_REPO_URL":        a.Text(source.to("repoURL")...),
			"ARGOCD_APP_SOURCE_TARGET_REVISION": a.Text(source.to("targetRevision")...),
		}[name]
	})
}
