package gitops

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/helm"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
)

// Choice says which releases the values of a command stand for.
type Choice struct {
	// From is the name or a folder of the releases to choose among, or is empty for all.
	From string
	// Releases are those that the values' files hold, or that read those files.
	Releases []*Release
	// Release is the one whose values are used. Without one, they are the plain Values.
	Release *Release
	Values  helm.Tree
}

// Allowed returns those of the releases that From names. A folder is found in any checkout.
func (c *Choice) Allowed(releases []*Release) []*Release {
	enclosed := func(path string) string { return "/" + strings.Trim(filepath.ToSlash(filepath.Clean(path)), "/") + "/" }
	return lists.Filter(releases, func(r *Release) bool {
		return c.From == "" || r.GetName() == c.From || strings.Contains(enclosed(r.Build), enclosed(c.From))
	})
}

// Ours returns those of the allowed releases that may be of our chart.
func (c *Choice) Ours(releases []*Release) []*Release {
	return lists.Filter(c.Allowed(releases), func(r *Release) bool { return r.MayBeOurs() || c.isChosen(r) })
}

// Covers reports whether a release has the values that the command uses.
func (c *Choice) Covers(r *Release) bool {
	if c.Release == nil {
		return r.Settings() == fmt.Sprint(c.Values)
	}
	return c.isChosen(r) || r.Settings() == c.Release.Settings()
}

// isChosen goes by the place, because the manifests and the values are read apart.
func (c *Choice) isChosen(r *Release) bool {
	if c.Release == nil {
		return false
	}
	return r.Subject() == c.Release.Subject() && r.Build == c.Release.Build && r.ChartName == c.Release.ChartName
}
