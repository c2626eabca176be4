package auth

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// String reads as in "clients a or b, and scopes c and d".
func (r Rule) String() string {
	var fields []string
	add := func(name string, values []string, conjunction string) {
		if len(values) > 0 {
			fields = append(fields, name+" "+strings.Join(values, conjunction))
		}
	}
	add("clients", r.Clients, " or ")
	add("serviceAccounts", r.ServiceAccounts, " or ")
	add("subjects", r.Subjects, " or ")
	add("scopes", r.Scopes, " and ")
	for _, claim := range slices.Sorted(maps.Keys(r.Claims)) {
		add("claim "+claim, r.Claims[claim], " or ")
	}
	return strings.Join(fields, ", and ")
}

// String reads as in "tool: audience a, scope b, over TLS".
func (r Route) String() string {
	var parts []string
	if r.Action == Passthrough {
		parts = append(parts, string(Passthrough))
	}
	for _, audience := range r.Audiences {
		parts = append(parts, "audience "+audience)
	}
	for _, scope := range r.Scopes {
		parts = append(parts, "scope "+scope)
	}
	if r.TLS {
		parts = append(parts, "over TLS")
	}
	return r.Destination.String() + ": " + strings.Join(parts, ", ")
}

// String is the host, or its regular expression.
func (d Destination) String() string {
	return cmp.Or(d.Host, d.HostRegex)
}
