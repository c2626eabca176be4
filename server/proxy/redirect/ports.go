package redirect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// ports holds the variables of config.RedirectCommand.
type ports struct {
	// app is 0 if the app has no port.
	app      uint16
	inbound  uint16
	open     []portRange
	excluded []portRange
}

// portRange includes both of its ends.
type portRange struct {
	first, last uint16
}

func readPorts(getenv func(string) string) (ports, error) {
	var p ports
	var err error
	if p.inbound, err = parsePort(getenv(config.InboundPortVariable)); err != nil {
		return ports{}, fmt.Errorf("%s: %w", config.InboundPortVariable, err)
	}
	if p.open, err = parseRanges(getenv(config.OpenPortsVariable)); err != nil {
		return ports{}, fmt.Errorf("%s: %w", config.OpenPortsVariable, err)
	}
	if text := getenv(config.AppPortVariable); text != "" {
		if p.app, err = parsePort(text); err != nil {
			return ports{}, fmt.Errorf("%s: %w", config.AppPortVariable, err)
		}
	}
	if text := getenv(config.ExcludedPortsVariable); text != "" {
		if p.excluded, err = parseRanges(text); err != nil {
			return ports{}, fmt.Errorf("%s: %w", config.ExcludedPortsVariable, err)
		}
	}
	if p.app == p.inbound {
		return ports{}, fmt.Errorf("%s and %s are both %d, which would leave the app open",
			config.AppPortVariable, config.InboundPortVariable, p.app)
	}
	return p, nil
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
