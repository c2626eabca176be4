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
			faulty:   "defaults: {images: {authbridgeProxy: envoy}}",
			fixed:    "defaults: {images: {authbridgeProxy: 'proxy:latest@" + digest + "'}}",
			want:     "warning floating-image-tag defaults.images.authbridgeProxy",
			wantText: "tag latest can move",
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
