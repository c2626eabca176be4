package gitops

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	fluxchartutil "github.com/fluxcd/pkg/chartutil"
	"github.com/go-logr/logr"
	"helm.sh/helm/v3/pkg/chartutil"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/helm"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// applyHelmRelease does what Flux's source-controller and helm-controller do.
func (a *applier) applyHelmRelease() {
	a.destination = a.fluxDestination()
	r := &Release{Object: a.Object, Secrets: a.secrets, Install: helm.Install{
		Name:      a.releaseName(),
		Namespace: cmp.Or(a.Text("spec", "targetNamespace"), a.GetNamespace()),
	}}

	// The chart is described here, or in a HelmChart, or is all that an OCIRepository holds.
	holder, spec := a.Object, field{"spec", "chart", "spec"}
	chartRef := field{"spec", "chartRef"}
	if a.Text(chartRef.to("kind")...) == "HelmChart" {
		if found, isFound := a.findAt(a.Object, chartRef); isFound {
			holder, spec = found, field{"spec"}
			a.checkFieldsOf(holder, holder.GetKind(), spec)
		} else {
			a.notChecked(chartRef, "its HelmChart is not in the input, and may name values files", "add it to the input")
		}
	}
	from, _ := a.fluxRepository(holder, spec.to("sourceRef"))
	r.ChartName = cmp.Or(holder.Text(spec.to("chart")...), a.Text(chartRef.to("name")...))
	r.Source = from.name
	r.Repository = hostAndPath(from.url)
	r.Revision = cmp.Or(holder.Text(spec.to("version")...), from.revision)
	if artifact, source := a.fluxRepository(a.Object, chartRef); artifact.artifact != "" && source.Unstructured != nil {
		r.ChartName = cmp.Or(artifact.url, r.ChartName)
		r.Revision = cmp.Or(artifact.revision, r.Revision)
	}

	var root string
	isPackaged := holder.Field(spec.to("chart")...) == nil || holder.Text(spec.to("sourceRef", "kind")...) == "HelmRepository"
	if !isPackaged && a.hasChartAt(r.ChartName) {
		root, r.Folder = a.folderIn(from, r.ChartName, spec)
	}
	r.read = func(v *Values, defaults helm.Tree) {
		a.addValuesFiles(v, r, from, holder, spec, defaults)
		a.addReferencedValues(v)
	}
	a.install(r, root)
}

func (a *applier) hasChartAt(inRepository string) bool {
	_, file := a.locate(path.Join(inRepository, chartutil.ChartfileName))
	return file != ""
}

// releaseName returns the name that Flux gives the Helm release. A long one ends in a hash of the whole name.
func (a *applier) releaseName() string {
	name := a.GetName()
	if target := a.Text("spec", "targetNamespace"); target != "" {
		name = target + "-" + name
	}
	name = cmp.Or(a.Text("spec", "releaseName"), name)

	const maxLength, hashLength = 53, 12
	if len(name) <= maxLength {
		return name
	}
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	return name[:maxLength-hashLength-1] + "-" + hash[:hashLength]
}

// addValuesFiles merges the files that Flux writes over the chart's own values.yaml.
func (a *applier) addValuesFiles(v *Values, r *Release, from repository, holder manifests.Object, spec field, defaults helm.Tree) {
	files := itemsOf(holder, spec.to("valuesFiles"))
	isOptional := holder.Field(spec.to("ignoreMissingValuesFiles")...) == true
	for i, at := range files {
		name := path.Clean(holder.Text(at...))
		isOwn := name == path.Join(r.ChartName, chartutil.ValuesfileName) || name == chartutil.ValuesfileName && r.Folder == ""
		v.ReplaceDefaults = v.ReplaceDefaults || i == 0 && !isOwn
		switch {
		case isOwn && i == 0:
		case isOwn && r.Folder == "":
			v.Merge(defaults)
		default:
			if file := a.findValuesFile(v, from, name, isOptional, at); file != "" {
				v.AddFile(file)
			}
		}
	}
	// Flux keeps the defaults if it finds none of the files.
	v.ReplaceDefaults = v.ReplaceDefaults && v.Tree != nil
}

// addReferencedValues has Flux's own code merge valuesFrom and values. With a targetPath, which of them wins
// depends on the keys that each has.
func (a *applier) addReferencedValues(v *Values) {
	holders := valuesHolders{}
	var references []meta.ValuesReference
	for _, at := range a.items(a.tool.references...) {
		var reference meta.ValuesReference
		if !manifests.Decode(a.Object, &reference, &v.Problems, at...) {
			continue
		}
		if text, found := a.referencedText(v, reference, at); found {
			// Each reference gets a name of its own, so that the holder needs only the one key.
			reference.Kind = "ConfigMap"
			reference.Name = strings.Join(at, ".")
			holders[reference.Name] = map[string]string{reference.GetValuesKey(): text}
			references = append(references, reference)
		}
	}

	// Flux's code changes the inline values, so it gets a copy.
	var inline helm.Values
	for _, document := range v.Record(inlineValues(a.Object, "spec", "values")) {
		inline.Merge(document.Value.(helm.Tree))
	}
	merged, err := fluxchartutil.ChartValuesFromReferences(context.Background(), logr.Discard(),
		holdersClient{holders: holders}, a.GetNamespace(), inline.Tree, references...)
	if err != nil {
		// The error quotes the value, which may be secret.
		v.ReportUnreadable(a.Subject(a.tool.references...).Position, "Flux cannot set one of these values at its targetPath",
			"correct the targetPath; for a value with commas or braces, set literal: true")
	}
	v.Merge(merged)
}

// referencedText returns the text of one valuesFrom, and reports one that cannot be read.
func (a *applier) referencedText(v *Values, reference meta.ValuesReference, at field) (string, bool) {
	var found entry
	holder, isFound := a.findAt(a.Object, at)
	if isFound {
		if a.parent == nil {
			holder = a.withStandIns(holder)
		}
		found, isFound = entriesOf(holder)[reference.GetValuesKey()]
		if !isFound && reference.Optional {
			return "", false
		}
	}
	if !isFound || IsEncrypted(found.text) {
		what := fmt.Sprintf("the key %s of %s %s, which is not in the input", reference.GetValuesKey(), reference.Kind, reference.Name)
		v.reportUnresolved(a.Subject(at...), what,
			"name the file or the overlay that has it with -f, or with --against for the old values; "+
				"for a Secret, a decrypted copy or a stand-in. A generator adds a hash to the name, unless told not to",
			reference.Optional)
		return "", false
	}

	v.Problems.Add(a.variableFindings(holder)...)
	v.Problems.Add(a.encryptedOriginals(reference)...)
	if file := holder.Subject().File; manifests.IsFile(file) && !a.isInPaths(file) {
		v.Files = append(v.Files, manifests.RealPath(file))
	}
	if reference.TargetPath != "" {
		a.noteSecrets(holder, found.text)
		return found.text, true
	}
	// Flux reads only the first document. One that is not values is reported here, with its line.
	documents := v.embeddedValues(holder, found.text, found.at)
	documents = v.Record(documents[:min(1, len(documents))])
	for _, document := range documents {
		a.noteSecrets(holder, slices.Collect(maps.Values(flatten(document.Value.(helm.Tree))))...)
	}
	return found.text, len(documents) > 0
}

// encryptedOriginals reports the Secrets for which a stand-in is read, since a change in them would not show.
func (a *applier) encryptedOriginals(to meta.ValuesReference) finding.List {
	var findings finding.List
	for _, known := range a.known[reference{kind: to.Kind, name: to.Name}] {
		if text := entriesOf(known.Object)[to.GetValuesKey()].text; IsEncrypted(text) {
			f := finding.NotChecked(finding.About(to.Kind, "", to.Name), finding.DoubtIfChanged,
				"its key "+to.GetValuesKey()+" is encrypted, and a copy is read in its place", "make sure that the copy is up to date")
			f.Unchecked = text
			findings.Add(f)
		}
	}
	return findings
}

// valuesHolders has the data of ConfigMaps by their names.
type valuesHolders map[string]map[string]string

// holdersClient stands in for the cluster, of which Flux's code only gets ConfigMaps.
type holdersClient struct {
	client.Client
	holders valuesHolders
}

func (c holdersClient) Get(_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	object.(*corev1.ConfigMap).Data = c.holders[key.Name]
	return nil
}
