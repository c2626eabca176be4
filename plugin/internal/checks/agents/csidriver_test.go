package agents

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestCSIDriver(t *testing.T) {
	noDriver := Edit(func(s *cluster.Snapshot) { s.Drivers = sets.New("other.example") })

	Table{
		Check:          csiDriverCheck,
		Base:           []Option{Configured(ProxySidecarConfig, "auth: {mtls: permissive}")},
		SkippedWithout: EveryAgentSource,
		Cases: []Case{
			{Name: "the driver is installed", Given: []Option{WeatherAgent}},
			{
				Name:  "the drivers are unread",
				Given: []Option{WeatherAgent, noDriver, Unread(cluster.SourceDrivers)},
				Want:  []Expected{SkippedFor(cluster.SourceDrivers)},
			},
			{
				Name:       "no driver and no agents",
				Given:      []Option{noDriver},
				NoEvidence: "no agent uses the driver",
			},
			{
				Name:       "no driver, and the values ask for no SPIRE",
				Given:      []Option{noDriver, WeatherAgent, Configured()},
				NoEvidence: "no agent uses the driver",
			},
			{
				Name: "no driver, and the agent forbids SPIRE",
				Given: []Option{
					noDriver,
					AgentDeployment(AgentSpec{Labels: `kagenti.io/spiffe-helper-inject: "false"`}),
				},
				NoEvidence: "no agent uses the driver",
			},
			{
				Name:       "no driver, and the agent opts out",
				Given:      []Option{noDriver, OptedOutAgent},
				NoEvidence: "no agent uses the driver",
			},
			{
				Name:       "no driver, and the webhook does not select the agent",
				Given:      []Option{noDriver, WeatherAgent, Installed(OptIn("namespaceSelector", "other"))},
				NoEvidence: "no agent uses the driver",
			},
			{
				Name:  "no driver for two agents",
				Given: []Option{noDriver, WeatherAgent, AgentDeployment(AgentSpec{Name: "news"})},
				Want: []Expected{{
					Code:     codes.CSIDriverMissing,
					Severity: finding.Error,
					Object:   "CSIDriver csi.spiffe.io",
					Message:  "it does not exist, so Deployment/news, Deployment/weather cannot start",
					Fix:      "install SPIRE with its CSI driver, or set defaults.auth.mtls to disabled",
				}},
			},
			{
				Name:  "no driver for future agents",
				Given: []Option{noDriver, FutureAgents},
				Want: []Expected{{
					Code:     codes.CSIDriverMissing,
					Severity: finding.Warning,
					Object:   "CSIDriver csi.spiffe.io",
					Message:  "it does not exist, so future agents cannot start",
					Fix:      "install SPIRE with its CSI driver, or set defaults.auth.mtls to disabled",
				}},
			},
			{
				Name:  "no driver for present and future agents",
				Given: []Option{noDriver, WeatherAgent, FutureAgents},
				Want: []Expected{{
					Code:     codes.CSIDriverMissing,
					Severity: finding.Error,
					Object:   "CSIDriver csi.spiffe.io",
					Message:  "it does not exist, so Deployment/weather cannot start",
					Fix:      "install SPIRE with its CSI driver, or set defaults.auth.mtls to disabled",
				}},
			},
		},
	}.Run(t)
}
