package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var tokenChecks = Check{
	Title: "the proxies check tokens",
	needs: append(needs(snapshot.ConfigMaps), agentSources...),
	run: func(in *input, found *finding.List) {
		for name, agents := range in.readers("authbridge-config", "ISSUER") {
			if data := in.ConfigMaps[name]; data["TOKEN_URL"] == "" && (data["KEYCLOAK_URL"] == "" || data["KEYCLOAK_REALM"] == "") {
				found.Add(finding.TokenChecksOff, finding.Error, finding.About("ConfigMap", name.Namespace, name.Name),
					"set TOKEN_URL, or both KEYCLOAK_URL and KEYCLOAK_REALM, and restart the agents",
					"it names no token endpoint, so the proxy lets every request through to %s", agents)
			}
		}
	},
}
