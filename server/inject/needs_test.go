package inject_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// describeNeeds gives "KIND NAME KEY" for each need, without the parts that it lacks.
func describeNeeds(t *testing.T, got admitted) []string {
	t.Helper()
	described := sets.New[string]()
	for _, need := range sidecar.Needs(&got.pod) {
		assert.NotEmpty(t, need.Fix)
		parts := []string{need.Kind, need.Name, need.Key}
		described.Insert(strings.TrimSpace(strings.Join(parts, " ")))
	}
	return sets.List(described)
}

func TestAPodWithoutTheProxyNeedsNothing(t *testing.T) {
	assert.Empty(t, describeNeeds(t, scenario{labels: noProxy, auth: "issuer: ''"}.admit(t)))
}

func TestTheNamespacesIssuerMustBeUsable(t *testing.T) {
	causeFor := func(data map[string]string) string {
		problem, _ := sidecar.CheckPlatformConfigMap(data, "AGENTS")
		return problem.Cause
	}

	valid := map[string]string{"ISSUER": "https://a/realms/b", "KEYCLOAK_URL": "http://c:8080", "KEYCLOAK_REALM": "b"}
	assert.Empty(t, causeFor(valid))
	assert.Equal(t, `its ISSUER is "https://a\n", with which the proxy of AGENTS cannot check tokens`,
		causeFor(map[string]string{"ISSUER": "https://a\n"}))
	assert.Contains(t, causeFor(map[string]string{"KEYCLOAK_REALM": ""}), `its KEYCLOAK_REALM is ""`)
}
