package sidecar

import (
	"crypto/sha256"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
)

// rendering is what the Pods of one workload get. They share it, so it is never modified.
type rendering struct {
	// containers are in start order.
	containers  []patch.EncodedContainer
	volumes     []patch.EncodedVolume
	proxyConfig string
	// hashed is what a Pod's revision covers of the rendering.
	hashed []byte
}

func (f form) render(s *settings.Settings) *rendering {
	rendered := &rendering{}
	var proxy corev1.Container
	if f.isBuiltin() {
		rendered.proxyConfig = f.builtinConfig(s).Encode()
		proxy = f.builtinProxy(s, rendered.proxyConfig)
	} else {
		rendered.proxyConfig = f.authBridgeConfig(s)
		proxy = f.authBridgeProxy(s)
	}
	volumes, mounts := f.proxyVolumes(s)
	proxy.VolumeMounts = mounts
	containers := []corev1.Container{proxy}
	if f.capture == config.CaptureIptables {
		containers = slices.Insert(containers, 0, f.redirect(s))
	}

	digest := sha256.New()
	for _, container := range containers {
		encoded := f.encode(container, s)
		rendered.containers = append(rendered.containers, encoded)
		digest.Write(encoded.JSON)
	}
	for _, volume := range volumes {
		rendered.volumes = append(rendered.volumes, patch.EncodeVolume(volume))
	}
	digest.Write([]byte(rendered.proxyConfig))
	digest.Write([]byte(strings.Join(s.Config.Images.PullSecrets, ",")))
	rendered.hashed = digest.Sum(nil)
	return rendered
}

// encode gives one of our containers its image and resources.
func (f form) encode(container corev1.Container, s *settings.Settings) patch.EncodedContainer {
	container.Image = s.Config.SidecarIn(f.profile, container.Name).Image
	container.ImagePullPolicy = s.Config.Images.PullPolicy
	container.Resources = s.Resources(container.Name)
	container.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	return patch.EncodeContainer(container, patch.FromAuthBridge, rank(container.Name))
}

// Together these bound a Cache to 4 MiB of text. A usual rendering has about 6 KB.
const (
	cachedRenderings  = 256
	maxCachedByteSize = 16 << 10
)

// Cache holds renderings, since making one adds a third to an admission. It is safe for concurrent use.
type Cache struct {
	renderings *lru.Cache // cacheKey -> *rendering
}

// cacheKey is all that a rendering depends on, for a Pod that has no annotation for the sidecars' resources.
type cacheKey struct {
	form
	config          *config.Config
	namespace       string
	audience        string
	runtimeAuth     string
	secret          string
	excludedPorts   string
	bypassPaths     string
	keepsGuaranteed bool
}

// NewCache returns an empty Cache.
func NewCache() *Cache {
	return &Cache{renderings: lru.New(cachedRenderings)}
}

func (c *Cache) render(f form, s *settings.Settings) *rendering {
	if s.AnnotatesResources() {
		return f.render(s)
	}
	key := cacheKey{
		form:            f,
		config:          s.Config,
		namespace:       s.Namespace,
		audience:        s.Audience,
		runtimeAuth:     s.EncodedRuntimeAuth,
		secret:          s.CredentialsSecret.Value,
		excludedPorts:   s.ExcludedPorts.Value.String(),
		bypassPaths:     s.BypassPaths.Value.String(),
		keepsGuaranteed: s.KeepsGuaranteed(),
	}
	if cached, found := c.renderings.Get(key); found {
		return cached.(*rendering)
	}

	rendered := f.render(s)
	// Nothing has validated the Pod yet, so the text that comes from it can be long.
	size := f.appPort.Size() + len(key.audience) + len(key.excludedPorts) + len(key.bypassPaths)
	size += len(key.runtimeAuth) + len(rendered.proxyConfig)
	for i := range rendered.containers {
		size += len(rendered.containers[i].JSON)
	}
	if size <= maxCachedByteSize {
		c.renderings.Add(key, rendered)
	}
	return rendered
}
