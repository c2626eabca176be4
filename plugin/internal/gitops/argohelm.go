package gitops

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"helm.sh/helm/v3/pkg/chartutil"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/helm"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// argoHelm is the part of a source's helm field that is not plain values.
type argoHelm struct {
	ReleaseName             string   `json:"releaseName"`
	Namespace               string   `json:"namespace"`
	KubeVersion             string   `json:"kubeVersion"`
	APIVersions             []string `json:"apiVersions"`
	ValueFiles              []string `json:"valueFiles"`
	IgnoreMissingValueFiles bool     `json:"ignoreMissingValueFiles"`
	Parameters              []struct {
		Name        string `json:"name"`
		Value       string `json:"value"`
		ForceString bool   `json:"forceString"`
	} `json:"parameters"`
	FileParameters []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	} `json:"fileParameters"`
}

// argoChart is one source of an Application that is a chart.
type argoChart struct {
	*applier
	argoHelm
	source  field
	release *Release
}

// argoRelease describes a source as a chart, which is in that folder of the checkout unless the folder is "".
func (a *applier) argoRelease(source field, folder string) *Release {
	c := &argoChart{applier: a, source: source}
	var problems finding.List
	manifests.Decode(a.Object, &c.argoHelm, &problems, source.to("helm")...)
	from := a.argoRepository(source)
	c.release = &Release{
		Object: a.Object,
		Install: helm.Install{
			Name:        cmp.Or(c.ReleaseName, a.GetName()),
			Namespace:   cmp.Or(c.Namespace, a.argoNamespace()),
			KubeVersion: c.KubeVersion,
			APIVersions: c.APIVersions,
		},
		ChartName:  cmp.Or(a.Text(source.to("chart")...), a.Text(source.to("path")...)),
		Repository: hostAndPath(from.url),
		Revision:   from.revision,
		Folder:     folder,
		Secrets:    a.secrets,
		read: func(v *Values, defaults helm.Tree) {
			v.Problems.Add(problems...)
			c.addValueFiles(v, defaults)
			c.addInlineValues(v)
			c.addParameters(v)
		},
	}
	return c.release
}

// resolve returns the repository and the path of a file that starts at another source's $ref, at the root, or at the chart.
func (c *argoChart) resolve(file string) (repository, string) {
	first, rest, _ := strings.Cut(file, "/")
	for _, other := range argoSources(c.Object, field{"spec"}) {
		if ref := c.Text(other.to("ref")...); ref != "" && first == "$"+ref {
			return c.argoRepository(other), path.Clean(c.expandEnv(c.source, rest))
		}
	}
	from := c.argoRepository(c.source)
	switch file = c.expandEnv(c.source, file); {
	case strings.Contains(file, "://"):
		return from, file
	case strings.HasPrefix(file, "/"):
		return from, path.Clean(file[1:])
	default:
		return from, path.Join(c.release.ChartName, file)
	}
}

// addValueFiles reads each file once. A pattern leaves out the files that the list also names.
func (c *argoChart) addValueFiles(v *Values, defaults helm.Tree) {
	isNamed := sets.New[string]()
	for _, file := range c.ValueFiles {
		_, inRepository := c.resolve(file)
		isNamed.Insert(inRepository)
	}
	isRead := sets.New[string]()
	for i, entry := range c.ValueFiles {
		from, pattern := c.resolve(entry)
		for _, inRepository := range c.matches(pattern) {
			isOwn := path.Clean(entry) == chartutil.ValuesfileName
			at := c.source.to("helm", "valueFiles", strconv.Itoa(i))
			switch {
			case isRead.Has(inRepository) || inRepository != pattern && isNamed.Has(inRepository):
				continue
			case isOwn && i == 0:
			case isOwn && c.release.Folder == "":
				v.Merge(defaults)
			default:
				if file := c.findValuesFile(v, from, inRepository, c.IgnoreMissingValueFiles, at); file != "" {
					v.AddFile(file)
				}
			}
			isRead.Insert(inRepository)
		}
	}
}

// matches returns the files of the repository that a pattern matches, or else the pattern itself.
func (c *argoChart) matches(pattern string) []string {
	if root := c.rootFor(pattern); root != "" && isPattern(pattern) {
		if found, _ := doublestar.Glob(os.DirFS(root), pattern, doublestar.WithNoFollow()); len(found) > 0 {
			return found
		}
	}
	return []string{pattern}
}

// addInlineValues reads valuesObject, or else values.
func (c *argoChart) addInlineValues(v *Values) {
	asText := c.source.to("helm", "values")
	asObject := c.source.to("helm", "valuesObject")
	if _, isText := c.Field(asText...).(string); !isText && c.Field(asText...) != nil {
		v.ReportUnreadable(c.Subject(asText...).Position, "values must be text", "write values: |, or rename it to valuesObject")
	}
	if c.Field(asObject...) == nil {
		v.Add(v.embeddedValues(c.Object, c.Text(asText...), asText))
		return
	}
	if c.Text(asText...) != "" {
		v.Problems.Add(finding.New(codes.NoEffect, c.Subject(asText...), "Argo CD ignores values when there is a valuesObject").
			WithFix("merge the two"))
	}
	v.Add(inlineValues(c.Object, asObject...))
}

// unescapedComma matches a comma that Helm would take for the end of a value.
var unescapedComma = regexp.MustCompile(`\\?,`)

func (c *argoChart) addParameters(v *Values) {
	var flags helmvalues.Options
	for _, parameter := range c.Parameters {
		value := c.expandEnv(c.source, parameter.Value)
		if isList := strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}"); !isList {
			value = unescapedComma.ReplaceAllLiteralString(value, `\,`)
		}
		if parameter.ForceString {
			flags.StringValues = append(flags.StringValues, parameter.Name+"="+value)
		} else {
			flags.Values = append(flags.Values, parameter.Name+"="+value)
		}
	}
	for i, parameter := range c.FileParameters {
		from, inRepository := c.resolve(parameter.Path)
		at := c.source.to("helm", "fileParameters", strconv.Itoa(i))
		if file := c.findValuesFile(v, from, inRepository, false, at); file != "" {
			v.Files = append(v.Files, manifests.RealPath(file))
			text, err := manifests.ReadBytes(file, nil)
			if err != nil {
				v.Problems.Add(manifests.Unreadable(file, err))
			}
			flags.LiteralValues = append(flags.LiteralValues, parameter.Name+"="+string(text))
		}
	}
	if err := v.Set(flags); err != nil {
		v.ReportUnreadable(c.Subject(c.source.to("helm")...).Position, fmt.Sprintf("Helm cannot read its parameters: %.400s", err),
			"correct the parameter")
	}
}
