package validate

import "testing"

const digest = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

func TestImageProblems(t *testing.T) {
	t.Parallel()
	runFixCases(t, []fixCase{
		{
			name:     "the earlier webhook's image",
			faulty:   "image: {repository: registry.example/kagenti-extensions/kagenti-webhook}",
			fixed:    "image: {repository: registry.example/kagenti-webhook}",
			want:     "warning earlier-image image.repository",
			wantText: "the earlier webhook",
			fullRun:  true,
		},
		{
			name:     "server with a numeric tag",
			faulty:   "image: {tag: 1}",
			fixed:    "image: {tag: 1.2.3}",
			want:     "warning floating-image-tag image.tag",
			wantText: "tag 1 can move",
		},
		{
			name:     "sidecar without a tag",
			faulty:   "defaults: {images: {proxy: own}}",
			fixed:    "defaults: {images: {proxy: 'own:latest@" + digest + "'}}",
			want:     "warning floating-image-tag defaults.images.proxy",
			wantText: "tag latest can move",
		},
		{
			name:     "upstream's proxy without a tag",
			faulty:   withProxySidecar("images: {authbridgeProxy: upstream}"),
			fixed:    withProxySidecar("images: {authbridgeProxy: 'upstream:1.2.3'}"),
			want:     "warning floating-image-tag defaults.images.authbridgeProxy",
			wantText: "tag latest can move",
		},
		{
			name:     "the earlier webhook's image as the proxy",
			faulty:   "defaults: {images: {proxy: 'registry.example/kagenti-extensions/kagenti-webhook:0.1.0'}}",
			fixed:    "defaults: {images: {proxy: 'registry.example/kagenti-webhook:0.3.0'}}",
			want:     "warning earlier-image defaults.images.proxy",
			wantText: "nor its proxy",
		},
		{
			name:     "add-on's sidecar",
			faulty:   "defaults: {addons: [{name: a, selector: {}, sidecars: [{name: b, image: 'b:v1.2'}]}]}",
			fixed:    "defaults: {addons: [{name: a, selector: {}, sidecars: [{name: b, image: 'b:v1.2.3'}]}]}",
			want:     "warning floating-image-tag defaults.addons.0.sidecars.0.image",
			wantText: "tag v1.2 can move",
		},
		{
			name:     "add-on's init container",
			faulty:   "defaults: {addons: [{name: a, selector: {}, initContainers: [{name: b, image: 'b:main'}]}]}",
			fixed:    "defaults: {addons: [{name: a, selector: {}, initContainers: [{name: b, image: 'b:1.2.3'}]}]}",
			want:     "warning floating-image-tag defaults.addons.0.initContainers.0.image",
			wantText: "tag main can move",
		},
	})
}

func TestAgentsNeedASecretForAPrivateImage(t *testing.T) {
	t.Parallel()
	const private = "image: {repository: registry.example/own}\nimagePullSecrets: [{name: pull}]\n"
	var cases []fixCase
	for name, defaults := range map[string]string{
		"a Secret for the agents": "images: {pullSecrets: [pull]}",
		"a Secret for the mirror": "mirror: {registry: mirror.example, pullSecrets: [pull]}",
		"another image":           "images: {proxy: 'public.example/own:1.2.3'}",
	} {
		cases = append(cases, fixCase{
			name:     name,
			faulty:   private + "defaults: {overrides: [{name: inherits, namespaces: [a]}]}",
			fixed:    private + "defaults: {" + defaults + "}",
			want:     "warning pull-secrets-missing defaults.images.pullSecrets",
			wantText: "each agent namespace",
		})
	}
	runFixCases(t, cases)
}
