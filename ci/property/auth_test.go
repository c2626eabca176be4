package property

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const requireAuthAnnotation = "kagenti.io/require-auth"

// generateRuntimes returns AgentRuntimes of the same age for a generated Pod, so the first one applies.
func generateRuntimes(generator podgen.Generator, count int) []podgen.AgentRuntime {
	var runtimes []podgen.AgentRuntime
	for i := range count {
		runtimes = append(runtimes, generator.AgentRuntime(fmt.Sprint("runtime-", i), "generated"))
	}
	return runtimes
}

// wantedAuth is what the authors of the values and of the AgentRuntimes meant for one Pod.
type wantedAuth struct {
	// source is where allow comes from, or why the Pod must be refused.
	source     string
	mustRefuse bool
	allow      []auth.Rule
	routes     []auth.Route
}

func wantAuth(pod *corev1.Pod, defaultRules []auth.Rule, runtimes []podgen.AgentRuntime) wantedAuth {
	var winner podgen.AgentRuntime
	for i, runtime := range runtimes {
		if i == 0 {
			winner = runtime
		} else if runtime.Auth != nil {
			return wantedAuth{source: "a loser", mustRefuse: true}
		}
	}
	if winner.IsBroken {
		return wantedAuth{source: "a mistake", mustRefuse: true}
	}
	if winner.Auth == nil && pod.Annotations[requireAuthAnnotation] == "true" {
		return wantedAuth{source: "none though required", mustRefuse: true}
	}

	want := wantedAuth{source: "no rules"}
	if defaultRules != nil {
		want = wantedAuth{source: "the values", allow: defaultRules}
	}
	if winner.Auth == nil {
		return want
	}
	want.routes = winner.Auth.Outbound
	if inbound := winner.Auth.Inbound; inbound != nil && inbound.Allow != nil {
		want.source = "an AgentRuntime"
		want.allow = inbound.Allow
		if len(inbound.Allow) == 0 {
			want.source = "an empty list"
		}
	}
	return want
}

// Each Pod is created, and then restored twice under other values and other AgentRuntimes.
func TestAPodHasExactlyTheRulesThatApplyOrIsRefused(t *testing.T) {
	t.Parallel()
	const pods = 1200 / sampleDivisor
	reached := map[string]int{}
	for seed := range uint64(pods) {
		generator := podgen.New(seed)
		original := generator.VariedPod()
		optsOut := original.Labels["kagenti.io/envoy-proxy-inject"] == "false" || original.Labels["rossoctl.io/envoy-proxy-inject"] == "false"
		if generator.OneIn(4) && !optsOut {
			metav1.SetMetaDataAnnotation(&original.ObjectMeta, requireAuthAnnotation, "true")
		}

		pod := original
		for _, event := range []string{"created", "restored", "restored"} {
			configFile := generator.Config()
			injector := newInjector(t, configFile, "{}")
			runtimes := generateRuntimes(generator, podgen.Pick(generator, 0, 1, 1, 1, 1, 2))
			want := wantAuth(pod, parsedConfigs.get(t, configFile).Auth.Allow, runtimes)
			where := fmt.Sprintf("seed %d, %s with %s", seed, event, want.source)

			result, admitted := admit(t, injector, pod, runtimes...)
			if result.Outcome == inject.Refused {
				requireValidAuthIsNotBlamed(t, where, want, result)
				reached[event+" with "+want.source+": refused"]++
			}
			if !slices.Contains(result.Status.Sidecars, "authbridge-proxy") {
				break
			}
			reached[event+" with "+want.source]++

			require.False(t, want.mustRefuse, where)
			requireProtected(t, seed, original, admitted, result.Status.Profile)
			if result.Status.Profile == "builtin" {
				requireAuth(t, where, want, admitted)
			} else {
				require.Nil(t, want.allow, "%s: proxy-sidecar has no rules", where)
			}
			again, _ := admit(t, injector, admitted, runtimes...)
			require.Equal(t, inject.Unchanged, again.Outcome, "%s: %s %v", where, again.Patch, again.Reasons)
			pod = admitted
		}
	}

	for _, event := range []string{"created", "restored"} {
		for _, source := range []string{
			"no rules", "the values", "an AgentRuntime", "an empty list",
			"a loser: refused", "a mistake: refused", "none though required: refused",
		} {
			assert.Positive(t, reached[event+" with "+source], "%s with %s", event, source)
		}
	}
}

func requireValidAuthIsNotBlamed(t *testing.T, where string, want wantedAuth, result inject.Result) {
	if !want.mustRefuse {
		for _, reason := range result.Reasons {
			require.NotContains(t, []string{"invalid-auth", "auth-ignored", "auth-missing"}, string(reason.Code), "%s: %v", where, reason)
		}
	}
}

func builtinConfigOf(t *testing.T, pod *corev1.Pod) *proxyconfig.Config {
	config, err := proxyconfig.Decode(patch.Env{Own: containerNamed(pod, "authbridge-proxy").Env}.Value("KAGENTI_PROXY_CONFIG"))
	require.NoError(t, err)
	return config
}

func requireAuth(t *testing.T, where string, want wantedAuth, pod *corev1.Pod) {
	config := builtinConfigOf(t, pod)
	require.Equal(t, want.allow, config.Allow, where)

	var routes []proxyconfig.Route
	if config.Outbound != nil {
		routes = config.Outbound.Routes
	}
	require.Len(t, routes, len(want.routes), where)
	for i, route := range want.routes {
		if config.Issuer.Cluster != nil {
			route.Scopes = nil // A ServiceAccount token has none.
		}
		require.Equal(t, route, routes[i].Route, where)
	}
}
