package validate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOtherLineOf(t *testing.T) {
	t.Parallel()
	tests := map[string]string{
		"mirror.example/a/authbridge:v0.4.0-alpha.13": earlyLine,
		"mirror.example/a/authbridge:v0.5.0-rc.3":     earlyLine,
		"mirror.example/a/authbridge:v0.6.0":          "",
		"mirror.example/a/authbridge:v0.10.0":         "",
		"mirror.example/a/authbridge:latest":          "",
		"mirror.example/a/authbridge@" + digest:       "",
		"ghcr.io/rossoctl/cortex/authbridge:latest":   "",
		"mirror.example/envoy-with-processor:own":     earlyLine,
		"mirror.example/authbridge-light:own":         earlyLine,
		"mirror.example/authbridge-envoy:v0.6.0":      envoySidecarLine,
		"mirror.example/authbridge-lite:own":          "",
		"mirror.example/proxy-init:v0.6.0@" + digest:  "",
		"mirror.example/linkerd/proxy-init:v2.4.0":    "",
		"mirror.example/authbridge/own:v0.5.0":        "",
		"not an image":                                "",
	}
	for image, want := range tests {
		t.Run(image, func(t *testing.T) {
			assert.Equal(t, want, otherLineOf(image))
		})
	}
}

func TestImagesOfAnotherLine(t *testing.T) {
	t.Parallel()
	runFixCases(t, []fixCase{
		{
			name:     "an early image as the proxy",
			faulty:   withProxySidecar("images: {authbridgeProxy: 'a.example/authbridge:v0.4.0'}"),
			fixed:    withProxySidecar("images: {authbridgeProxy: 'a.example/authbridge:v0.6.0'}"),
			want:     "error image-of-other-line defaults.images.authbridgeProxy",
			wantText: "AuthBridge before v0.6",
		},
		{
			name:     "the redirect's image as the proxy",
			faulty:   withProxySidecar("images: {authbridgeProxy: 'a.example/proxy-init:v0.6.0'}"),
			fixed:    soundValues,
			want:     "error invalid-value defaults.images.authbridgeProxy",
			wantText: "not an image of AuthBridge's proxy",
		},
		{
			name:     "upstream's image in the place of ours",
			faulty:   withIssuer(goodIssuer, "", "images: {proxy: 'a.example/authbridge-lite:v0.6.0'}"),
			fixed:    soundValues,
			want:     "error invalid-value defaults.images.proxy",
			wantText: "lacks /kagenti-proxy",
		},
	})
}
