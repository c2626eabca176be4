package mirror

import (
	"slices"
	"strings"
)

// malformed describes an image whose name cannot be rewritten. The guard does not check
// that a name is valid, so such an image is internal if the start of its name is.
func (m *Mirror) malformed(name string, err error) Image {
	prefixes := slices.Clone(m.Keep)
	if m.Registry != "" {
		prefixes = append(prefixes, m.Registry)
	}
	for _, rule := range m.Rules {
		prefixes = append(prefixes, rule.To)
	}

	registry, path := splitRegistry(name)
	if tagOrDigest := strings.IndexAny(path, ":@"); tagOrDigest >= 0 {
		path = path[:tagOrDigest]
	}
	repository := registry + "/" + path
	internal := slices.ContainsFunc(prefixes, func(prefix string) bool {
		return isUnder(repository, prefix)
	})
	return Image{Source: name, Internal: internal, err: err}
}

// splitRegistry fills in what a name on Docker Hub may leave out, whether or not the name is valid.
func splitRegistry(name string) (registry, path string) {
	const (
		dockerHub = "docker.io"
		// onlyInHosts are the characters that make the first part of a name a registry.
		onlyInHosts = ".:ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	)
	registry, path, hasSlash := strings.Cut(name, "/")
	namesRegistry := hasSlash && (registry == "localhost" || strings.ContainsAny(registry, onlyInHosts))
	if !namesRegistry {
		registry = dockerHub
		path = name
	}
	if registry == "index."+dockerHub {
		registry = dockerHub
	}
	if registry == dockerHub && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return registry, path
}
