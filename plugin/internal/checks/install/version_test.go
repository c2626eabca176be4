package install

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestKubernetesVersion(t *testing.T) {
	oldNode := Edit(func(s *cluster.Snapshot) { s.Kubelets = map[string]string{"old": "v1.28.5", "new": "v1.29.0"} })

	Table{
		Check: kubernetesVersionCheck,
		Cases: []Case{
			{Name: "1.29", Given: []Option{ServerVersion("v1.29.0")}},
			{Name: "1.36", Given: []Option{ServerVersion("v1.36.4")}},
			{Name: "1.37", Given: []Option{ServerVersion("v1.37.0")}},
			{Name: "a version that cannot be parsed", Given: []Option{ServerVersion("unknown")}},
			{
				Name:  "an old node, without native sidecars",
				Given: []Option{oldNode, ServerConfig("nativeSidecars: false", "{}")},
			},
			{
				Name:  "an old cluster",
				Given: []Option{ServerVersion("v1.28.9-eks-1")},
				Want: []Expected{{
					Code:     codes.ClusterTooOld,
					Severity: finding.Error,
					Object:   "cluster",
					Message:  "it runs v1.28.9-eks-1, and the chart needs 1.29",
					Fix:      "upgrade the cluster",
				}},
			},
			{
				Name:  "an old node",
				Given: []Option{oldNode},
				Want: []Expected{{
					Code:     codes.NodeTooOld,
					Severity: finding.Error,
					Object:   "Nodes",
					Message:  "agents cannot start on old (v1.28.5), where",
					Fix:      "set defaults.nativeSidecars to false",
				}},
			},
			{
				Name:  "an old node, while the configuration is unread",
				Given: []Option{oldNode, Edit(func(s *cluster.Snapshot) { s.Config = nil })},
				Want: []Expected{{
					Code:     codes.NodeTooOld,
					Severity: finding.Error,
					Object:   "Nodes",
					Message:  "agents cannot start on old (v1.28.5), where",
					Fix:      "set defaults.nativeSidecars to false",
				}},
			},
			{
				Name:  "skipped without Nodes",
				Given: []Option{oldNode, Unread(cluster.SourceNodes)},
				Want:  []Expected{SkippedFor(cluster.SourceNodes)},
			},
		},
	}.Run(t)
}
