// Package auth holds spec.auth of an AgentRuntime. It imports nothing of Kubernetes, so that the proxy can use the same types.
//
// A mistake here must close the door. So the API server is told to keep unknown fields and nulls, which it would
// otherwise drop in silence, and the webhook refuses the Pods of an AgentRuntime that has either.
//
// +kubebuilder:object:generate=true
package auth

// Spec says who may call a workload, and what it calls.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:MinProperties=1
type Spec struct {
	// Each field here replaces its namesake in the chart's `defaults.auth`.
	//
	// The fields say who may call the workload. Lists are replaced too, and not merged.
	// +nullable
	// +optional
	Inbound *Inbound `json:"inbound,omitempty"`

	// The routes for the app's calls. The first match wins.
	//
	// The proxy tries these before the namespace's routes and the chart's.
	// +kubebuilder:validation:MinItems=1
	// +nullable
	// +optional
	Outbound []Route `json:"outbound,omitzero"`
}

// Inbound says who may call the workload. Each field replaces the one under the chart's defaults.auth.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:MinProperties=1
type Inbound struct {
	// The URL that MCP clients call. It is also an audience.
	//
	// It turns on MCP login, and is the resource in the proxy's OAuth metadata.
	// +kubebuilder:validation:Pattern=`^https?://`
	// +nullable
	// +optional
	PublicURL string `json:"publicURL,omitempty"`

	// Audiences to accept beside the workload's own.
	// +kubebuilder:validation:items:MinLength=1
	// +nullable
	// +optional
	Audiences []string `json:"audiences,omitzero"`

	// Paths where GET and HEAD need no token. `[]` opens none.
	//
	// `*` matches within one segment, and a final `/**` matches any depth.
	// +kubebuilder:validation:items:Pattern=`^/`
	// +nullable
	// +optional
	OpenPaths []string `json:"openPaths,omitzero"`

	// Give the app the caller's `Host` header.
	//
	// Otherwise the app sees a loopback address there.
	// +nullable
	// +optional
	PreserveHost *bool `json:"preserveHost,omitempty"`

	// Let a browser's preflight through without a token.
	//
	// The browser gets the app's status and CORS headers.
	// +nullable
	// +optional
	CORSPreflight *bool `json:"corsPreflight,omitempty"`

	// A caller must match every field of one rule. `[]` admits nobody.
	//
	// Comparisons are exact and case-sensitive. A caller with a valid token that matches no rule gets 403.
	// +nullable
	// +optional
	Allow []Rule `json:"allow,omitzero"`
}

// Rule matches a token that fits every field that the rule has.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:MinProperties=1
type Rule struct {
	// One must equal the token's `azp`, or else its `client_id`.
	//
	// `client_id` counts only if the token has no `azp`.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +nullable
	// +optional
	Clients []string `json:"clients,omitzero"`

	// One must be the token's ServiceAccount, as `NAMESPACE/NAME` or `NAMESPACE/*`.
	//
	// A user who is only named like a ServiceAccount does not match.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9-]+/([a-z0-9.-]+|\*)$`
	// +nullable
	// +optional
	ServiceAccounts []string `json:"serviceAccounts,omitzero"`

	// One must equal the token's `sub`.
	//
	// In Keycloak that is the user's ID, and not the name.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +nullable
	// +optional
	Subjects []string `json:"subjects,omitzero"`

	// All must be in the token's `scope`, or else its `scp`.
	//
	// `scp` counts only if the token has no `scope`.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +nullable
	// +optional
	Scopes []string `json:"scopes,omitzero"`

	// Each claim, such as `realm_access.roles`, must have one of its listed values.
	//
	// A claim's name is a dotted path through the token's objects. A claim that is a list matches by any of its items.
	// Quote a boolean or a number. Use only claims that users cannot edit themselves.
	// ---
	// With a schema for the values, the API server would drop a claim whose value is null.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +nullable
	// +optional
	Claims map[string][]string `json:"claims,omitzero"`
}

// Route says which token a host gets.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Route struct {
	// Set either `host` or `hostRegex`.
	//
	// Both match the host that the app calls, in any letter case.
	Destination Destination `json:"destination"`

	// The audiences to request.
	//
	// With the cluster as the issuer, a route has exactly one.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +nullable
	// +optional
	Audiences []string `json:"audiences,omitzero"`

	// The scopes to request.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +nullable
	// +optional
	Scopes []string `json:"scopes,omitzero"`

	// Call `https://` when the app calls `http://`.
	// +nullable
	// +optional
	TLS bool `json:"tls,omitempty"`

	// `exchange`, the default, replaces the app's token. `passthrough` keeps it.
	// +kubebuilder:validation:Enum=exchange;passthrough
	// +optional
	Action Action `json:"action,omitempty"`
}

// Destination has exactly one of its fields.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:MinProperties=1
type Destination struct {
	// A hostname. `*` matches anything but a dot.
	//
	// `**` also matches dots. Write no scheme or port. A Service matches by each of its names.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9*._-]+$`
	// +optional
	Host string `json:"host,omitempty"`

	// An RE2 expression for the whole hostname.
	// +kubebuilder:validation:MinLength=1
	// +optional
	HostRegex string `json:"hostRegex,omitempty"`
}

// Action is what the proxy does with the token of a routed call. Empty means Exchange.
type Action string

// The actions.
const (
	Exchange    Action = "exchange"
	Passthrough Action = "passthrough"
)
