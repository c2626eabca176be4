package inject

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// readAnnotation parses an annotation, or refuses the Pod: a dropped setting
// would break traffic silently. An absent or blank one gives the zero value.
func readAnnotation[T any](meta *podMeta, key string, parse func(string) (T, error), fix string, notes *notices) (value T) {
	text := strings.TrimSpace(meta.Annotations[key])
	if text == "" {
		return value
	}
	value, err := parse(text)
	if err != nil {
		refuseAnnotation(meta, key, err.Error(), fix, notes)
	}
	return value
}

func refuseAnnotation(meta *podMeta, key, why, fix string, notes *notices) {
	notes.refuse(codeInvalidAnnotation, fix, "annotation %s is %.80q: %s", key, meta.Annotations[key], why)
}

func parseBool(text string) (*bool, error) {
	value := strings.EqualFold(text, "true")
	if !value && !strings.EqualFold(text, "false") {
		return nil, errors.New("it is neither true nor false")
	}
	return &value, nil
}

// listItems splits a list as people type it: on commas, semicolons and white space.
func listItems(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

type portRange struct{ first, last uint16 }

func excludes(ranges []portRange, port int32) bool {
	return slices.ContainsFunc(ranges, func(r portRange) bool { return int32(r.first) <= port && port <= int32(r.last) })
}

var rangeSeparator = regexp.MustCompile(`\s*[-:]\s*`)

func parsePorts(text string) ([]portRange, error) {
	var ranges []portRange
	for _, item := range listItems(rangeSeparator.ReplaceAllString(text, "-")) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		switch {
		case firstErr != nil || lastErr != nil || first == 0:
			return nil, fmt.Errorf("%.40q is not a port or a range of ports from 1 to 65535", item)
		case first > last:
			return nil, fmt.Errorf("the range %.40q runs backwards", item)
		}
		ranges = append(ranges, portRange{uint16(first), uint16(last)})
	}
	return ranges, nil
}

// formatPorts writes the list that proxy-init hands, item by item, to iptables --dport.
func formatPorts(ranges []portRange) string {
	items := make([]string, len(ranges))
	for i, r := range ranges {
		items[i] = strconv.Itoa(int(r.first))
		if r.last != r.first {
			items[i] += ":" + strconv.Itoa(int(r.last))
		}
	}
	return strings.Join(items, ",")
}

func parsePaths(text string) ([]string, error) {
	patterns := listItems(text)
	for _, pattern := range patterns {
		if !strings.HasPrefix(pattern, "/") {
			return nil, fmt.Errorf("%.40q does not start with /", pattern)
		}
		if _, err := path.Match(pattern, ""); err != nil || strings.ContainsFunc(pattern, unicode.IsControl) {
			return nil, fmt.Errorf("%.40q is not a valid pattern", pattern)
		}
	}
	return patterns, nil
}
