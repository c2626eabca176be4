package config

// Status is the answer on StatusPath. Anyone who can reach the Pod can read it, so it holds no token or secret.
type Status struct {
	Version        string   `json:"version"`
	Ready          bool     `json:"ready"`
	Issuer         string   `json:"issuer"`
	Audiences      []string `json:"audiences"`
	Keys           int      `json:"keys"`
	KeysAgeSeconds int      `json:"keysAgeSeconds"`
	// LastError is why the last fetch of the keys failed.
	LastError string      `json:"lastError,omitempty"`
	Tokens    TokenStatus `json:"tokens"`
	// App is the first of Ports, with its error. It is nil for an app that has no port.
	App   *PortStatus  `json:"app,omitempty"`
	Ports []PortStatus `json:"ports,omitempty"`
	// Outbound is nil in a Pod whose calls do not go through the proxy.
	Outbound *OutboundStatus `json:"outbound,omitempty"`
}

// TokenStatus counts the requests with a token since the proxy started, on open paths too.
type TokenStatus struct {
	// Valid counts those that passed every check before the rules, even if no rule then allowed them.
	Valid uint64 `json:"valid"`
	// Forbidden counts those of Valid that no rule allowed.
	Forbidden uint64 `json:"forbidden,omitempty"`
	// Refused counts those that were not valid, by their reason.
	Refused map[string]uint64 `json:"refused,omitempty"`
	// OtherIssuer is the iss claim of the last token that one of the proxy's keys had signed, and that was refused
	// as wrong-issuer. It shows a right jwksURL beside a wrong issuer.
	OtherIssuer string `json:"otherIssuer,omitempty"`
}

// PortStatus is one of the app's ports.
type PortStatus struct {
	Port int32 `json:"port"`
	// Answers says whether the app accepts a connection.
	Answers bool   `json:"answers"`
	Error   string `json:"error,omitempty"`
}

// OutboundStatus is about the app's own calls.
type OutboundStatus struct {
	Routes int `json:"routes"`
	// RoutesError says why the namespace's routes are invalid.
	RoutesError  string `json:"routesError,omitempty"`
	Login        string `json:"login"`
	CachedTokens int    `json:"cachedTokens"`
	// LastError has the reason and the issuer's OAuth code, if the last exchange failed, even over one caller's token.
	LastError string `json:"lastError,omitempty"`
	// Failing is in the order of the routes.
	Failing []FailingRoute `json:"failing,omitempty"`
}

// FailingRoute is a route whose last attempt to get a token failed, and not because of the caller's own token.
type FailingRoute struct {
	// Route is the destination as the user wrote it.
	Route string `json:"route"`
	// Error names the cause and the fix.
	Error string `json:"error"`
}
