package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var tokenChecksCheck = Check{
	Title: "the proxies check tokens",
	needs: append([]snapshot.Source{snapshot.SourceConfigMaps}, agentSources...),
	run:   checkTokenChecks,
}

// checkTokenChecks finds each authbridge-config without a token endpoint. The proxy then lets every request through.
func checkTokenChecks(in *input) finding.List {
	var found finding.List
	// Only the proxy requires ISSUER, so these are the agents that have one.
	for name, affected := range in.agentsReading("authbridge-config", "ISSUER") {
		data := in.ConfigMaps[name]
		hasTokenURL := data["TOKEN_URL"] != ""
		hasKeycloak := data["KEYCLOAK_URL"] != "" && data["KEYCLOAK_REALM"] != ""
		if hasTokenURL || hasKeycloak {
			continue
		}
		found.Add(finding.Finding{
			Code:     finding.TokenChecksOff,
			Severity: finding.Error,
			Subject:  finding.About("ConfigMap", name.Namespace, name.Name),
			Message: fmt.Sprintf("it names no token endpoint, so the proxy lets every request through to %s",
				affected),
			Fix: "set TOKEN_URL, or both KEYCLOAK_URL and KEYCLOAK_REALM, and restart the agents",
		})
	}
	return found
}
