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
	// +nullable
	// +optional
	Inbound *Inbound `json:"inbound,omitempty"`

	// Outbound lists the hosts for whose calls the proxy gets a token. The first route that matches wins.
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
	// PublicURL is where MCP clients reach the workload. It is an audience, and the resource in the proxy's OAuth metadata.
	// +kubebuilder:validation:Pattern=`^https?://`
	// +nullable
	// +optional
	PublicURL string `json:"publicURL,omitempty"`

	// Audiences are accepted in a token, beside the workload's own.
	// +kubebuilder:validation:items:MinLength=1
	// +nullable
	// +optional
	Audiences []string `json:"audiences,omitzero"`

	// OpenPaths need no token for GET and HEAD. An empty list opens none.
	// +kubebuilder:validation:items:Pattern=`^/`
	// +nullable
	// +optional
	OpenPaths []string `json:"openPaths,omitzero"`

	// PreserveHost gives the app the caller's Host header, in place of a loopback address.
	// +nullable
	// +optional
	PreserveHost *bool `json:"preserveHost,omitempty"`

	// CORSPreflight lets a browser's preflight get the app's status and CORS headers without a token.
	// +nullable
	// +optional
	CORSPreflight *bool `json:"corsPreflight,omitempty"`

	// Allow lets in a caller that matches any rule. An empty list admits nobody.
	// +nullable
	// +optional
	Allow []Rule `json:"allow,omitzero"`
}

// Rule matches a token that fits every field that the rule has.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:MinProperties=1
type Rule struct {
	// Clients has the token's azp claim, or else its client_id.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +nullable
	// +optional
	Clients []string `json:"clients,omitzero"`

	// ServiceAccounts has the token's ServiceAccount, as NAMESPACE/NAME or NAMESPACE/*.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9-]+/([a-z0-9.-]+|\*)$`
	// +nullable
	// +optional
	ServiceAccounts []string `json:"serviceAccounts,omitzero"`

	// Subjects has the token's sub claim.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +nullable
	// +optional
	Subjects []string `json:"subjects,omitzero"`

	// Scopes must all be among the token's.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +nullable
	// +optional
	Scopes []string `json:"scopes,omitzero"`

	// Claims maps a claim, such as realm_access.roles, to a list of texts of which the token must have one.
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
	Destination Destination `json:"destination"`

	// Audiences are asked for in the token. With the cluster as the issuer, a route has exactly one.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +nullable
	// +optional
	Audiences []string `json:"audiences,omitzero"`

	// Scopes are asked for in the token.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +nullable
	// +optional
	Scopes []string `json:"scopes,omitzero"`

	// TLS makes the proxy call https:// when the app calls http://.
	// +nullable
	// +optional
	TLS bool `json:"tls,omitempty"`

	// Action is exchange, which is the default, or passthrough, which sends the app's token as it is.
	// +kubebuilder:validation:Enum=exchange;passthrough
	// +optional
	Action Action `json:"action,omitempty"`
}

// Destination has exactly one of its fields.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:MinProperties=1
type Destination struct {
	// Host has no scheme or port, and * in it stands for anything but a dot. A Service matches by each of its names.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9*._-]+$`
	// +optional
	Host string `json:"host,omitempty"`

	// HostRegex must match the whole of the host's name, in RE2 syntax.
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
