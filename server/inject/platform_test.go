package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

const (
	rossoctlOn    = "rossoctl: {enabled: true}"
	rossoctlAgent = "kagenti.io/type: null, rossoctl.io/type: agent"
)

func TestTheRossoctlNames(t *testing.T) {
	tests := []struct {
		given scenario
		// want is the sidecars, or why there are none.
		want string
	}{
		{given: scenario{labels: rossoctlAgent}, want: "rossoctl-disabled"},
		{given: scenario{labels: "rossoctl.io/inject: disabled"}, want: sidecars},
		{given: scenario{config: rossoctlOn, labels: rossoctlAgent}, want: sidecars},
		{
			given: scenario{config: rossoctlOn, labels: "kagenti.io/type: null, rossoctl.io/type: tool", gates: "injectTools: false"},
			want:  "tools-disabled",
		},
		{given: scenario{config: rossoctlOn, labels: asTool + ", rossoctl.io/type: agent", gates: "injectTools: false"}, want: sidecars},
		{
			given: scenario{config: rossoctlOn, labels: "kagenti.io/inject: enabled, rossoctl.io/inject: disabled"},
			want:  "opted-out",
		},
		{
			given: scenario{config: rossoctlOn, labels: "kagenti.io/inject: disabled, rossoctl.io/inject: enabled"},
			want:  "opted-out",
		},
		{
			given: scenario{
				config: rossoctlOn,
				labels: `kagenti.io/envoy-proxy-inject: "true", rossoctl.io/envoy-proxy-inject: "false"`,
			},
			want: "no-proxy",
		},
	}
	for _, test := range tests {
		t.Run(test.given.String(), func(t *testing.T) {
			got := test.given.admit(t)
			assert.Equal(t, test.want, containerNames(got.pod.Spec.InitContainers)+codesOf(got.Reasons))
		})
	}
}

func TestAnnotationsUnderEitherPrefix(t *testing.T) {
	const rossoctlPorts = "rossoctl.io/inbound-ports-exclude: '1'"
	excluded := func(config, annotations string) string {
		got := scenario{config: config, annotations: annotations}.admit(t)
		assert.Contains(t, got.pod.Annotations, names.StatusAnnotation)
		return got.env(t, "proxy-init")["EXCLUDED_PORTS"]
	}
	assert.Empty(t, excluded("", rossoctlPorts))
	assert.Equal(t, "1", excluded(rossoctlOn, rossoctlPorts))
	assert.Equal(t, "2", excluded(rossoctlOn, rossoctlPorts+", kagenti.io/inbound-ports-exclude: '2'"))
	assert.Equal(t, "1", excluded(rossoctlOn+", "+addon("annotations: {kagenti.io/inbound-ports-exclude: '2'}"), rossoctlPorts),
		"what the Pod sets wins over an add-on")

	refused := scenario{config: rossoctlOn, annotations: "rossoctl.io/authbridge-proxy-cpu-limit: lots"}.admit(t)
	assert.Contains(t, refused.Reasons[0].Cause, "annotation rossoctl.io/authbridge-proxy-cpu-limit")
}

func TestTheOperatorsSecretIsMountedForTheKindsThatItRegisters(t *testing.T) {
	const (
		kagentiSecret  = "kagenti-keycloak-client-credentials-4bdf17e76512219a"
		rossoctlSecret = "rossoctl-keycloak-client-credentials-3550f608baf56399"
	)
	deployment := owner.Link{Group: "apps", Kind: "Deployment", Name: "weather"}
	tests := []struct {
		name         string
		given        scenario
		workload     owner.Link
		wantSecret   string
		wantsAccount bool
	}{
		{
			name:       "a Deployment",
			workload:   deployment,
			wantSecret: kagentiSecret,
		},
		{name: "on Rossoctl", given: scenario{labels: rossoctlAgent}, workload: deployment, wantSecret: rossoctlSecret},
		{
			name:       "a Sandbox",
			workload:   owner.Link{Group: "agents.x-k8s.io", Kind: "Sandbox", Name: "weather"},
			wantSecret: kagentiSecret,
		},
		{
			name:     "a Job",
			workload: owner.Link{Group: "batch", Kind: "Job", Name: "a"},
		},
		{
			name:     "a tool on Rossoctl",
			given:    scenario{labels: "kagenti.io/type: null, rossoctl.io/type: tool"},
			workload: deployment,
		},
		{name: "a tool on Kagenti", given: scenario{labels: asTool}, workload: deployment},
		{name: "a tool that the operator has registered", given: scenario{labels: asTool, annotations: operatorSecret},
			workload: deployment, wantSecret: "weather.credentials"},
		{name: "one that registers itself", given: scenario{labels: `kagenti.io/client-registration-inject: "true"`}, workload: deployment},
		{
			name: "one that names its own",
			given: scenario{
				annotations: operatorSecret,
				spec:        "serviceAccountName: default",
			},
			workload:   deployment,
			wantSecret: "weather.credentials",
		},
		{
			name:         "on the default ServiceAccount",
			given:        scenario{spec: "serviceAccountName: default"},
			workload:     deployment,
			wantSecret:   kagentiSecret,
			wantsAccount: true,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			given := test.given
			given.config = rossoctlOn
			given.auth = "operatorCredentials: true"
			encoded := given.podJSON(t)
			request := given.request(t, encoded)
			request.Workload.Chain = []owner.Link{test.workload}
			got := withPatchApplied(t, encoded, given.injector(t).Inject(request))

			require.Equal(t, inject.Injected, got.Outcome)
			secret := ""
			for _, volume := range got.pod.Spec.Volumes {
				if volume.Secret != nil {
					secret = volume.Secret.SecretName
				}
			}
			assert.Equal(t, test.wantSecret, secret)
			if test.wantsAccount {
				assert.Contains(t, codesOf(got.Warnings), "operator-needs-account")
			} else {
				assert.NotContains(t, codesOf(got.Warnings), "operator-needs-account")
			}
		})
	}
}
