package gitops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// AddFile merges a values file of the checkout.
func (v *Values) AddFile(file string) {
	v.Files = append(v.Files, manifests.RealPath(file))
	text, err := manifests.ReadText(file, nil)
	if err != nil {
		v.Problems.Add(manifests.Unreadable(file, err))
		return
	}
	documents, problems := manifests.Documents(file, text)
	v.Problems.Add(problems...)
	if index := slices.IndexFunc(documents, (*manifests.Document).IsManifest); index >= 0 {
		start, _ := documents[index].Locate(nil)
		v.ReportUnreadable(start, "this is a manifest, not Helm values", "a values file holds only values")
		return
	}
	v.Add(documents)
}

// findValuesFile returns the file at a path of the repository, which the field names. Otherwise it returns "",
// and reports the file unless it is optional and known to be absent.
func (a *applier) findValuesFile(v *Values, from repository, inRepository string, isOptional bool, at field) string {
	_, file := a.locate(inRepository)
	isElsewhere := a.isElsewhere(from)
	if !manifests.IsFile(file) {
		hasVariable := strings.Contains(inRepository, manifests.UnknownValue)
		isURL := strings.Contains(inRepository, "://")
		mayExist := isElsewhere || hasVariable || isURL || a.rootFor(".") == ""
		if !isOptional || mayExist {
			what := fmt.Sprintf("the file %.200s, which is not in the checkout that holds it", inRepository)
			const fix = "name the release's own file in a checkout that has that one too; for an old revision, use git worktree"
			v.reportUnresolved(a.Subject(at...), what, fix, isOptional || hasVariable)
		}
		return ""
	}
	if isElsewhere {
		v.Problems.Add(finding.NotChecked(a.Subject(at...), finding.InDoubt,
			fmt.Sprintf("the checkout's %s is read in place of the one in %.200s", inRepository, from.url),
			"if that is this repository, add its URL with git remote add"))
	} else if pin := from.pin(); pin != "" {
		v.Problems.Add(readInPlaceOf(a.Subject(at...), pin))
	}
	return file
}

// reportUnresolved keeps the chart's defaults from standing in silently for values that cannot be read offline.
func (v *Values) reportUnresolved(subject finding.Subject, what, fix string, canGoOn bool) {
	cause := "it takes values from " + what
	if canGoOn {
		v.Problems.Add(finding.NotChecked(subject, finding.InDoubt, cause+"; the check goes on without it", fix))
		return
	}
	v.Problems.Add(finding.New(codes.UnreadableInput, subject, cause).WithFix(fix))
}

// inlineValues returns the document that is a field of an object, if it has that field.
func inlineValues(object manifests.Object, at ...string) []*manifests.Document {
	if object.Field(at...) == nil {
		return nil
	}
	return []*manifests.Document{object.Fragment(at...)}
}

// embeddedValues returns the documents in text that comes from a field of an object.
func (v *Values) embeddedValues(object manifests.Object, text string, at field) []*manifests.Document {
	documents, problems := object.Embedded(text, at...)
	v.Problems.Add(problems...)
	return documents
}
