package parse

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// PortRange includes both of its ends. A single port is a range of one.
type PortRange struct {
	First uint16
	Last  uint16
}

// Port is the range that holds only that port.
func Port(number uint16) PortRange {
	return PortRange{First: number, Last: number}
}

// Ports is a list of ports and ranges.
type Ports []PortRange

var rangeSeparator = regexp.MustCompile(`\s*[-:]\s*`)

// PortList reads text such as "5432, 8000-8010".
func PortList(text string) (Ports, error) {
	// Spaces around a dash must go first, or they would split the range in two.
	text = rangeSeparator.ReplaceAllString(text, "-")

	var ports Ports
	for _, item := range splitList(text) {
		portRange, err := readPortRange(item)
		if err != nil {
			return nil, err
		}
		ports = append(ports, portRange)
	}
	return ports, nil
}

func readPortRange(item string) (PortRange, error) {
	firstText, lastText, isRange := strings.Cut(item, "-")
	if !isRange {
		lastText = firstText
	}
	first, firstErr := strconv.ParseUint(firstText, 10, 16)
	last, lastErr := strconv.ParseUint(lastText, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 {
		return PortRange{}, fmt.Errorf("%.40q is not a port or a range of ports from 1 to 65535", item)
	}
	if first > last {
		return PortRange{}, fmt.Errorf("the range %.40q runs backwards", item)
	}
	return PortRange{First: uint16(first), Last: uint16(last)}, nil
}

// Contains reports whether the port lies in any of the ranges.
func (p Ports) Contains(port int32) bool {
	return slices.ContainsFunc(p, func(r PortRange) bool {
		return int32(r.First) <= port && port <= int32(r.Last)
	})
}

// String is a comma-separated list as proxy-init reads it, such as "5432,8000:8010".
func (p Ports) String() string {
	items := make([]string, len(p))
	for i, r := range p {
		items[i] = strconv.Itoa(int(r.First))
		if r.Last != r.First {
			items[i] += ":" + strconv.Itoa(int(r.Last))
		}
	}
	return strings.Join(items, ",")
}

// PortNumber reads a single port.
func PortNumber(text string) (int32, error) {
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil || number == 0 {
		return 0, errors.New("it is not a port number from 1 to 65535")
	}
	return int32(number), nil
}
