package checks

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestCSIDriver(t *testing.T) {
	noDriver := edit(func(s *cluster.Snapshot) { s.Drivers = sets.New("other.example") })

	checkTable{
		check:          csiDriverCheck,
		base:           []option{configured(proxySidecarConfig, "auth: {mtls: permissive}")},
		skippedWithout: everyAgentSource,
		cases: []checkCase{
			{name: "the driver is installed", given: []option{weatherAgent}},
			{
				name:  "the drivers are unread",
				given: []option{weatherAgent, noDriver, unread(cluster.SourceDrivers)},
				want:  []expected{skippedFor(cluster.SourceDrivers)},
			},
			{
				name:       "no driver and no agents",
				given:      []option{noDriver},
				noEvidence: "no agent uses the driver",
			},
			{
				name:       "no driver, and the values ask for no SPIRE",
				given:      []option{noDriver, weatherAgent, configured()},
				noEvidence: "no agent uses the driver",
			},
			{
				name: "no driver, and the agent forbids SPIRE",
				given: []option{
					noDriver,
					agentDeployment(agentSpec{labels: `kagenti.io/spiffe-helper-inject: "false"`}),
				},
				noEvidence: "no agent uses the driver",
			},
			{
				name:       "no driver, and the agent opts out",
				given:      []option{noDriver, optedOutAgent},
				noEvidence: "no agent uses the driver",
			},
			{
				name:       "no driver, and the webhook does not select the agent",
				given:      []option{noDriver, weatherAgent, installed(optIn("namespaceSelector", "other"))},
				noEvidence: "no agent uses the driver",
			},
			{
				name:  "no driver for two agents",
				given: []option{noDriver, weatherAgent, agentDeployment(agentSpec{name: "news"})},
				want: []expected{{
					code:     codes.CSIDriverMissing,
					severity: finding.Error,
					object:   "CSIDriver csi.spiffe.io",
					message:  "it does not exist, so Deployment/news, Deployment/weather cannot start",
					fix:      "install SPIRE with its CSI driver, or set defaults.auth.mtls to disabled",
				}},
			},
			{
				name:  "no driver for future agents",
				given: []option{noDriver, futureAgents},
				want: []expected{{
					code:     codes.CSIDriverMissing,
					severity: finding.Warning,
					object:   "CSIDriver csi.spiffe.io",
					message:  "it does not exist, so future agents cannot start",
					fix:      "install SPIRE with its CSI driver, or set defaults.auth.mtls to disabled",
				}},
			},
			{
				name:  "no driver for present and future agents",
				given: []option{noDriver, weatherAgent, futureAgents},
				want: []expected{{
					code:     codes.CSIDriverMissing,
					severity: finding.Error,
					object:   "CSIDriver csi.spiffe.io",
					message:  "it does not exist, so Deployment/weather cannot start",
					fix:      "install SPIRE with its CSI driver, or set defaults.auth.mtls to disabled",
				}},
			},
		},
	}.run(t)
}
