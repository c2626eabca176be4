package podgen

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kagenti/kagenti-webhook/crds/auth"
)

// AgentRuntime is a generated one, with what its author meant.
type AgentRuntime struct {
	Object *unstructured.Unstructured
	// Auth is nil for an AgentRuntime that has none.
	Auth *auth.Spec
	// IsBroken says that Object has one mistake somewhere in that auth.
	IsBroken bool
}

// AgentRuntime returns one for a bare Pod. Most have auth, and one in five of those has a mistake in it.
func (g Generator) AgentRuntime(name, pod string) AgentRuntime {
	spec := map[string]any{"type": "agent", "targetRef": map[string]any{"apiVersion": "v1", "kind": "Pod", "name": pod}}
	runtime := AgentRuntime{Object: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "agent.kagenti.dev/v1alpha1",
		"kind":       "AgentRuntime",
		"metadata":   map[string]any{"name": name},
		"spec":       spec,
	}}}
	if g.OneIn(5) {
		return runtime
	}

	runtime.Auth = g.auth()
	encoded, _ := json.Marshal(runtime.Auth) // It holds only text and booleans.
	var written any
	_ = json.Unmarshal(encoded, &written)
	runtime.IsBroken = g.OneIn(5)
	if runtime.IsBroken {
		written = g.withMistake(written)
	}
	spec["auth"] = written
	return runtime
}

func (g Generator) auth() *auth.Spec {
	spec := &auth.Spec{}
	if g.OneIn(2) {
		spec.Outbound = someOf(g, 1, g.route)
	}
	if spec.Outbound == nil || !g.OneIn(3) {
		spec.Inbound = g.inbound()
	}
	return spec
}

// someOf returns that many items, or up to two more. It is never nil.
func someOf[T any](g Generator, least int, generate func() T) []T {
	items := make([]T, least+g.random.IntN(3))
	for i := range items {
		items[i] = generate()
	}
	return items
}

// text is sometimes one that the kubelet would expand.
func (g Generator) text() string {
	return Pick(g, "planner", "team1/tool", "$(POD_IPS)", `a$$"b"`, "é")
}

func (g Generator) inbound() *auth.Inbound {
	inbound := &auth.Inbound{}
	if g.OneIn(4) {
		// This is all that proxy-sidecar can honour.
		inbound.Audiences = someOf(g, 0, g.text)
		return inbound
	}
	inbound.PreserveHost = new(g.OneIn(2))
	inbound.PublicURL = Pick(g, "", "https://tools.example/mcp")
	inbound.OpenPaths = Pick(g, nil, []string{}, []string{"/metrics"})
	if !g.OneIn(4) {
		inbound.Allow = someOf(g, 0, g.rule)
	}
	return inbound
}

func (g Generator) rule() auth.Rule {
	var rule auth.Rule
	for range 1 + g.random.IntN(3) {
		Pick(g,
			func() { rule.Clients = someOf(g, 1, g.text) },
			func() { rule.Subjects = someOf(g, 1, g.text) },
			func() { rule.ServiceAccounts = []string{Pick(g, "team2/scheduler", "team3/*")} },
			func() { rule.Scopes = []string{"tools"} },
			func() {
				rule.Claims = map[string][]string{"realm_access.roles": someOf(g, 1, g.text), g.text(): {"true"}}
			},
		)()
	}
	return rule
}

func (g Generator) route() auth.Route {
	route := auth.Route{Destination: auth.Destination{Host: Pick(g, "tool", "Tool.team2.svc", "*.example")}, TLS: g.OneIn(8)}
	if g.OneIn(8) {
		route.Destination = auth.Destination{HostRegex: `^tool-\d+$`}
	}
	if g.OneIn(4) {
		route.Action = auth.Passthrough
		return route
	}
	route.Audiences = []string{g.text()}
	if g.OneIn(10) {
		route.Audiences = append(route.Audiences, "second")
	}
	route.Scopes = Pick(g, nil, []string{"tools"})
	return route
}

// withMistake blanks one value at any depth, gives it another type, or misspells its key.
func (g Generator) withMistake(value any) any {
	if g.OneIn(6) {
		return Pick[any](g, nil, "", map[string]any{}, int64(1))
	}
	switch value := value.(type) {
	case []any:
		if len(value) > 0 {
			i := g.random.IntN(len(value))
			value[i] = g.withMistake(value[i])
			return value
		}
	case map[string]any:
		key := Pick(g, slices.Sorted(maps.Keys(value))...)
		// A claim may have any name.
		if _, isClaims := value["realm_access.roles"]; !isClaims && g.OneIn(5) {
			value[Pick(g, key+"x", strings.ToUpper(key))] = value[key]
			delete(value, key)
		} else {
			value[key] = g.withMistake(value[key])
		}
		return value
	}
	return nil
}
