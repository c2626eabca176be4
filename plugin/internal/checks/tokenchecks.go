package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var tokenChecks = Check{
	Title: "the proxies check tokens",
	needs: append(needs(snapshot.SourceConfigMaps), agentSources...),
	run: func(in *input, found *finding.List) {
		for name, agents := range in.readers("authbridge-config", "ISSUER") {
			if data := in.ConfigMaps[name]; data["TOKEN_URL"] == "" && (data["KEYCLOAK_URL"] == "" || data["KEYCLOAK_REALM"] == "") {
				found.Add(finding.Finding{
					Code:     finding.TokenChecksOff,
					Severity: finding.Error,
					Subject:  finding.About("ConfigMap", name.Namespace, name.Name),
					Message:  fmt.Sprintf("it names no token endpoint, so the proxy lets every request through to %s", agents),
					Fix:      "set TOKEN_URL, or both KEYCLOAK_URL and KEYCLOAK_REALM, and restart the agents",
				})
			}
		}
	},
}
