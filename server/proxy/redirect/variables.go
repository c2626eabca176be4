package redirect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// variables holds those of config.RedirectCommand.
type variables struct {
	app      []portRange
	open     []portRange
	excluded []portRange
	inbound  uint16
	// health is 0 if a mesh may intercept the health port.
	health uint16
	// istioUser and linkerdUser are nil in a Pod without that mesh's proxy.
	istioUser   *uint32
	linkerdUser *uint32
}

// portRange includes both of its ends.
type portRange struct {
	first, last uint16
}

func readVariables(getenv func(string) string) (variables, error) {
	var v variables
	err := cmp.Or(
		required(getenv, config.InboundPortVariable, parsePort, &v.inbound),
		required(getenv, config.OpenPortsVariable, parseRanges, &v.open),
		optional(getenv, config.AppPortVariable, parseRanges, &v.app),
		optional(getenv, config.ExcludedPortsVariable, parseRanges, &v.excluded),
		optional(getenv, config.HealthPortVariable, parsePort, &v.health),
		optional(getenv, config.IstioUserVariable, parseUser, &v.istioUser),
		optional(getenv, config.LinkerdUserVariable, parseUser, &v.linkerdUser),
	)
	if err != nil {
		return variables{}, err
	}
	const leavesAppOpen = "%s and %s both have %d, which would leave the app open"
	if contains(v.app, v.inbound) {
		return variables{}, fmt.Errorf(leavesAppOpen, config.AppPortVariable, config.InboundPortVariable, v.inbound)
	}
	if contains(v.app, v.health) {
		return variables{}, fmt.Errorf(leavesAppOpen, config.AppPortVariable, config.HealthPortVariable, v.health)
	}
	return v, nil
}

func required[T any](getenv func(string) string, name string, parse func(string) (T, error), into *T) error {
	value, err := parse(getenv(name))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	*into = value
	return nil
}

func optional[T any](getenv func(string) string, name string, parse func(string) (T, error), into *T) error {
	if getenv(name) == "" {
		return nil
	}
	return required(getenv, name, parse, into)
}

func contains(ranges []portRange, port uint16) bool {
	return slices.ContainsFunc(ranges, func(r portRange) bool { return r.first <= port && port <= r.last })
}

func parseUser(text string) (*uint32, error) {
	user, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return nil, fmt.Errorf("%.20q is not a numeric user ID", text)
	}
	return new(uint32(user)), nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%.20q is not a port from 1 to 65535", text)
	}
	return uint16(port), nil
}

// parseRanges reads a list such as 80,9000:9100. It joins ranges that overlap or touch, since the kernel refuses overlaps.
func parseRanges(list string) ([]portRange, error) {
	var ranges []portRange
	for item := range strings.SplitSeq(list, ",") {
		r, err := parseRange(item)
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, r)
	}
	slices.SortFunc(ranges, func(a, b portRange) int { return cmp.Compare(a.first, b.first) })

	joined := []portRange{ranges[0]}
	for _, r := range ranges[1:] {
		previous := &joined[len(joined)-1]
		if r.first-1 <= previous.last {
			previous.last = max(previous.last, r.last)
		} else {
			joined = append(joined, r)
		}
	}
	return joined, nil
}

func parseRange(item string) (portRange, error) {
	firstText, lastText, isRange := strings.Cut(item, ":")
	if !isRange {
		lastText = firstText
	}
	first, firstErr := parsePort(firstText)
	last, lastErr := parsePort(lastText)
	if firstErr != nil || lastErr != nil || first > last {
		return portRange{}, fmt.Errorf("%.20q is neither a port from 1 to 65535 nor a range such as 9000:9100", item)
	}
	return portRange{first, last}, nil
}
