package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestKubernetesVersion(t *testing.T) {
	oldNode := edit(func(s *cluster.Snapshot) { s.Kubelets = map[string]string{"old": "v1.28.5", "new": "v1.29.0"} })

	checkTable{
		check: kubernetesVersionCheck,
		cases: []checkCase{
			{name: "1.29", given: []option{serverVersion("v1.29.0")}},
			{name: "1.36", given: []option{serverVersion("v1.36.4")}},
			{name: "1.37", given: []option{serverVersion("v1.37.0")}},
			{name: "a version that cannot be parsed", given: []option{serverVersion("unknown")}},
			{
				name:  "an old node, without native sidecars",
				given: []option{oldNode, serverConfig("nativeSidecars: false", "{}")},
			},
			{
				name:  "an old cluster",
				given: []option{serverVersion("v1.28.9-eks-1")},
				want: []expected{{
					code:     codes.ClusterTooOld,
					severity: finding.Error,
					object:   "cluster",
					message:  "it runs v1.28.9-eks-1, and the chart needs 1.29",
					fix:      "upgrade the cluster",
				}},
			},
			{
				name:  "an old node",
				given: []option{oldNode},
				want: []expected{{
					code:     codes.NodeTooOld,
					severity: finding.Error,
					object:   "Nodes",
					message:  "agents cannot start on old (v1.28.5), where",
					fix:      "set defaults.nativeSidecars to false",
				}},
			},
			{
				name:  "an old node, while the configuration is unread",
				given: []option{oldNode, edit(func(s *cluster.Snapshot) { s.Config = nil })},
				want: []expected{{
					code:     codes.NodeTooOld,
					severity: finding.Error,
					object:   "Nodes",
					message:  "agents cannot start on old (v1.28.5), where",
					fix:      "set defaults.nativeSidecars to false",
				}},
			},
			{
				name:  "skipped without Nodes",
				given: []option{oldNode, unread(cluster.SourceNodes)},
				want:  []expected{skippedFor(cluster.SourceNodes)},
			},
		},
	}.run(t)
}

func serverVersion(gitVersion string) option {
	return edit(func(s *cluster.Snapshot) { s.ServerVersion = gitVersion })
}
