package owner

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// operatorKinds are the workloads for which the platform's operator registers a client. Their names are empty.
var operatorKinds = []Link{
	{Group: "apps", Kind: "Deployment"},
	{Group: "apps", Kind: "StatefulSet"},
	{Group: "agents.x-k8s.io", Kind: "Sandbox"},
}

// OperatorSecret is the name of the Secret in which the operator will put a workload's credentials.
// It is empty for a kind that gets none. The platform is "kagenti" or "rossoctl".
func OperatorSecret(platform, namespace string, workload Link) string {
	if !slices.Contains(operatorKinds, Link{Group: workload.Group, Kind: workload.Kind}) {
		return ""
	}
	prefix := platform + "-keycloak-client-credentials"
	digest := sha256.Sum256([]byte(namespace + "\x00" + workload.Name + "\x00" + prefix))
	return prefix + "-" + hex.EncodeToString(digest[:8])
}
