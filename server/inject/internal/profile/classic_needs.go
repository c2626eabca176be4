package profile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// Needs also has rules for two of the ConfigMaps, with which the sidecars can start and yet not work.
func (classic) Needs(pod *corev1.Pod, sidecars []corev1.Container) []Need {
	files := map[string]string{envoyConfig.Name: "envoy.yaml", helperConfig.Name: helperFile}
	needs := referencedObjects(classicContract, pod, sidecars, files)

	// The combined sidecar writes and reads the token as one user, and a helper alone has no reader.
	sharesToken := len(sidecars) > 1 && slices.ContainsFunc(sidecars, func(sidecar corev1.Container) bool {
		return sidecar.Name == spiffeHelper.Name
	})
	for i, need := range needs {
		switch {
		case need.Name == authbridgeConfig && need.Key == "ISSUER":
			needs[i].Content = hasTokenEndpoint
		case need.Name == helperConfig.Name && sharesToken:
			needs[i].Content = groupCanReadToken
		}
	}
	return append(needs, spiffeDriverNeeds(pod, "set featureGates.spiffeHelper to false")...)
}

// hasTokenEndpoint matters because this proxy checks no tokens at all without one.
var hasTokenEndpoint = &ContentRule{
	Code: "token-checks-off",
	Violation: func(data map[string]string, agents string) string {
		if data["TOKEN_URL"] != "" || data["KEYCLOAK_URL"] != "" && data["KEYCLOAK_REALM"] != "" {
			return ""
		}
		return "it names no token endpoint, so the proxy lets every request through to " + agents
	},
	Fix: "set TOKEN_URL, or both KEYCLOAK_URL and KEYCLOAK_REALM, and restart the agents",
}

var tokenModeSetting = regexp.MustCompile(`(?m)^[^#/\n]*\bjwt_svid_file_mode"?\s*[=:]\s*"?(\w+)`)

var groupCanReadToken = &ContentRule{
	Code: "svid-unreadable",
	Violation: func(data map[string]string, agents string) string {
		const defaultMode, groupMayRead = 0o600, 0o040
		file, exists := data[helperFile]
		mode := int64(defaultMode)
		if setting := tokenModeSetting.FindStringSubmatch(file); setting != nil {
			mode, _ = strconv.ParseInt(setting[1], 0, 32) // a mode that cannot be read grants nothing
		}
		if !exists || mode&groupMayRead != 0 {
			return ""
		}
		return fmt.Sprintf("the token's mode is %#o, so the other sidecars of %s cannot read it", mode, agents)
	},
	Fix: "set jwt_svid_file_mode = 0640 in helper.conf",
}
