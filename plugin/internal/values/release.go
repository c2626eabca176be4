package values

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/gitops"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// chooseRelease returns our release among those of the -f flags, or nil once it has reported why it cannot.
func (v *Values) chooseRelease(input *gitops.Result) *gitops.Release {
	all := v.Choice.Allowed(input.Releases)
	if len(all) == 0 {
		v.reportNoRelease(input)
		return nil
	}

	best := slices.MaxFunc(all, func(a, b *gitops.Release) int { return cmp.Compare(a.Likelihood(), b.Likelihood()) })
	candidates := lists.Filter(all, func(r *gitops.Release) bool { return r.Likelihood() == best.Likelihood() })
	// Several clusters may install one release from the same file, with the same values.
	candidates = lists.FirstOfEach(candidates, func(r *gitops.Release) string {
		return fmt.Sprint(r.Subject().Place(), r.ChartName, r.Revision, r.Install.Namespace, r.Settings())
	})
	// An umbrella chart has another name, and so may a folder with a copy of ours.
	mayBeOurs := best.MayBeOurs() || len(v.prefix) > 0 || best.Chart == nil && path.Base(best.ChartName) == "chart"
	if len(candidates) == 1 && mayBeOurs {
		return best
	}

	var names []string
	for _, candidate := range candidates[:min(len(candidates), 5)] {
		names = append(names, candidate.Subject().Object+" in "+candidate.Build)
	}
	cause := "more than one release may be of the chart " + manifests.ChartName + ": "
	fix := "name only the file or the overlay of one, or give its name or that folder to --values-from"
	if best.Likelihood() == gitops.Unrelated && len(v.prefix) == 0 {
		cause = "no release names the chart " + manifests.ChartName + ": "
		fix = "name the file that holds this chart's release; " +
			"for an umbrella chart, name only its file, and add --values-key"
	}
	v.ReportUnreadable(best.Subject().Position, cause+strings.Join(names, ", "), fix)
	return nil
}

func (v *Values) reportNoRelease(input *gitops.Result) {
	const ifRemoved = "; a change that removes the release turns all protection off"
	switch {
	case len(input.Releases) > 0:
		v.ReportUnreadable(finding.Position{File: "--values-from"}, "no HelmRelease or Application has the name or the folder "+v.Choice.From,
			"leave the flag out to see those that there are")
	case len(input.Objects) > 0:
		v.ReportUnreadable(input.Objects[0].Subject().Position, "this is a manifest, not Helm values, and -f names no release",
			"-f takes the chart's values, a HelmRelease or an Application; name other manifests without it"+ifRemoved)
	case !v.Problems.Has(finding.Error):
		v.ReportUnreadable(finding.Position{File: "-f"}, "it holds no HelmRelease or Application that is applied",
			"name the release that installs the chart, or a values file"+ifRemoved)
	}
}

// readRelease merges the release's values over those so far. mayChooseChart is false if the user has named a chart.
func (v *Values) readRelease(r *gitops.Release, mayChooseChart bool) {
	v.Install = r.Install
	v.Choice.Release = r
	v.release = r.Subject().Position
	if dependency := r.Dependency(); dependency != nil && len(v.prefix) == 0 {
		v.prefix = []string{cmp.Or(dependency.Alias, dependency.Name)}
	}
	if own := ourChartIn(r.Chart); own != nil && mayChooseChart {
		v.Chart = own
	}

	set := r.Values(v.Chart.Values)
	v.secrets = v.secrets.Union(r.Secrets)
	switch {
	case len(v.prefix) > 0:
		v.readWrapper(r, set)
	case set.ReplaceDefaults:
		v.checkReplacedDefaults(r, set.Tree)
	}
	v.add(set)
	v.ReportShadowed(r.ShadowedKeys())
	if r.Field("spec", "postRenderers") != nil {
		v.reportNotChecked(r.Subject("spec", "postRenderers"), "its postRenderers are not applied",
			"review by hand what they do to the webhook")
	}
}

// HideSecrets is for a command that prints Pods, since an add-on can put a password from a Secret into each.
func (v *Values) HideSecrets() {
	v.User = gitops.WithoutSecrets(v.User, v.secrets)
}

func (v *Values) add(set *gitops.Values) {
	v.Merge(set.Tree)
	v.Documents = append(v.Documents, set.Documents...)
	v.Problems.Add(set.Problems...)
	v.ReferencedFiles = append(v.ReferencedFiles, set.Files...)
}

// ourChartIn returns a copy of our chart that the checkout has, whose defaults and templates may have been edited.
func ourChartIn(c *chart.Chart) *chart.Chart {
	if c == nil || IsOurs(c) {
		return c
	}
	if index := slices.IndexFunc(c.Dependencies(), IsOurs); index >= 0 {
		// Without its parent, it takes its values from the top.
		own := c.Dependencies()[index]
		return &chart.Chart{Metadata: own.Metadata, Templates: own.Templates, Values: own.Values, Schema: own.Schema, Files: own.Files}
	}
	return nil
}

// readWrapper reads what a chart that depends on ours sets for it.
func (v *Values) readWrapper(r *gitops.Release, set *gitops.Values) {
	dependency := r.Dependency()
	if dependency == nil {
		v.reportNotChecked(r.Subject(), "the chart that wraps ours is not in the checkout, so its own values are not read",
			"name that chart's values.yaml with another -f, before this one")
		return
	}
	var own gitops.Values
	if file := filepath.Join(r.Folder, chartutil.ValuesfileName); manifests.IsFile(file) && !set.ReplaceDefaults {
		own.AddFile(file)
	}
	own.Merge(v.nested(Tree{}))
	v.add(&own)

	// Helm removes a dependency that its condition or its tags turn off.
	own.Merge(set.Tree)
	entry := *dependency
	probe := &chart.Chart{Metadata: &chart.Metadata{Name: r.Chart.Name(), Dependencies: []*chart.Dependency{&entry}}}
	if err := chartutil.ProcessDependenciesWithMerge(probe, own.Tree); err == nil && len(probe.Metadata.Dependencies) == 0 {
		set.Merge(v.nested(Tree{"webhook": Tree{"enabled": false}}))
	}
}

// nested puts our chart's values under their key in the wrapper's.
func (v *Values) nested(tree Tree) Tree {
	for _, key := range slices.Backward(v.prefix) {
		tree = Tree{key: tree}
	}
	return tree
}

// checkReplacedDefaults is for Flux's valuesFiles, which take the place of the chart's values.yaml.
func (v *Values) checkReplacedDefaults(r *gitops.Release, set Tree) {
	missing := missingKeys(v.Chart.Values, set, "")
	if len(missing) == 0 {
		return
	}
	v.Problems.Add(finding.New(codes.InvalidValue, r.Subject("spec", "chart", "spec", "valuesFiles"),
		"its valuesFiles replace the chart's defaults, and lack "+lists.Summarize(missing)).
		WithFix("list the chart's own values.yaml first"))
}

// missingKeys returns the dotted paths of the defaults that are not set.
func missingKeys(defaults, set Tree, prefix string) []string {
	var missing []string
	for _, key := range slices.Sorted(maps.Keys(defaults)) {
		nestedDefaults, isTree := defaults[key].(Tree)
		nestedSet, _ := set[key].(Tree)
		if _, isSet := set[key]; !isSet {
			missing = append(missing, prefix+key)
		} else if isTree {
			missing = append(missing, missingKeys(nestedDefaults, nestedSet, prefix+key+".")...)
		}
	}
	return missing
}

var wholeStandIn = regexp.MustCompile(`^(` + manifests.UnknownValue + `[-.a-z0-9]*|ENC\[.*\])$`)

// dropUnknown reports each value that holds a variable or is encrypted. Where that is the whole value,
// the chart's default applies, because a stand-in may be of the wrong type.
func (v *Values) dropUnknown(tree Tree, path []string) {
	for key, value := range tree {
		keyPath := append(slices.Clip(path), key)
		if nested, isTree := value.(Tree); isTree {
			v.dropUnknown(nested, keyPath)
			continue
		}
		text := fmt.Sprint(value)
		if wholeStandIn.MatchString(text) {
			delete(tree, key)
		} else if !strings.Contains(text, manifests.UnknownValue) && !gitops.IsEncrypted(text) {
			continue
		}
		v.reportNotChecked(v.Subject(keyPath...), "its value comes from a variable or a secret that is not known",
			"add what defines it to the input, or give that key a value with --set")
	}
}

func (v *Values) reportNotChecked(subject finding.Subject, cause, fix string) {
	v.Problems.Add(finding.NotChecked(subject, finding.InDoubt, cause, fix))
}

// reportUnusedRelease is for a user who has named no values, and has our release among the manifests.
func (v *Values) reportUnusedRelease(releases []*gitops.Release) {
	for _, r := range releases {
		if r.MayBeOurs() {
			v.reportNotChecked(r.Subject(), "its values are not used, so the chart's defaults apply", "name it with -f")
		}
	}
}

// reportSecondRelease is for another -f that was probably meant to be merged, as a patch would be.
func (v *Values) reportSecondRelease(ours *gitops.Release, releases []*gitops.Release, files []string) {
	for _, r := range releases {
		file := r.Subject().File
		isAlike := r.MayBeOurs() || r.GetName() == ours.GetName()
		if isAlike && file != ours.Subject().File && slices.Contains(files, file) {
			v.ReportUnreadable(r.Subject().Position, "only one release is read, and that is "+ours.Subject().Object,
				"name only one; for a patch, name the overlay that applies it")
		}
	}
}
