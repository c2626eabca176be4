package validate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLineOf(t *testing.T) {
	t.Parallel()
	var unknown imageLine
	tests := map[string]imageLine{
		"mirror.example/a/authbridge:v0.4.0-alpha.13": classicLine,
		"mirror.example/a/authbridge:v0.5.0-rc.3":     interimLine,
		"mirror.example/a/authbridge:v0.6.0":          currentLine,
		"mirror.example/a/authbridge:v0.10.0":         currentLine,
		"mirror.example/a/authbridge:latest":          unknown,
		"mirror.example/a/authbridge@" + digest:       unknown,
		"ghcr.io/rossoctl/cortex/authbridge:latest":   currentLine,
		"mirror.example/envoy-with-processor:own":     classicLine,
		"mirror.example/authbridge-light:own":         interimLine,
		"mirror.example/authbridge-envoy:v0.6.0":      envoySidecarLine,
		"mirror.example/authbridge-lite:own":          currentLine,
		"mirror.example/proxy-init:v0.6.0@" + digest:  currentLine,
		"mirror.example/linkerd/proxy-init:v2.4.0":    unknown,
		"mirror.example/client-registration:v0.5.0":   interimLine,
		"mirror.example/spiffe-helper:v0.8.0":         unknown,
		"mirror.example/authbridge/own:v0.5.0":        unknown,
		"not an image":                                unknown,
	}
	for image, want := range tests {
		t.Run(image, func(t *testing.T) {
			assert.Equal(t, want, lineOf(image))
		})
	}
}

func TestImagesOfAnotherLine(t *testing.T) {
	t.Parallel()
	runFixCases(t, []fixCase{
		{
			name:     "classic's combined image as the proxy",
			faulty:   withIssuer(goodIssuer, "", "images: {authbridgeProxy: 'a.example/authbridge:v0.4.0'}"),
			fixed:    withIssuer(goodIssuer, "", "images: {authbridgeProxy: 'a.example/authbridge:v0.6.0'}"),
			want:     "error image-of-other-line defaults.images.authbridgeProxy",
			wantText: "is for the classic profile",
		},
		{
			name:     "the current proxy as classic's combined image",
			faulty:   "defaults: {images: {authbridge: 'a.example/authbridge:v0.6.0'}}",
			fixed:    "defaults: {images: {authbridge: 'a.example/authbridge:v0.4.0'}}",
			want:     "warning image-of-other-line defaults.images.authbridge",
			wantText: "set defaults.profile to proxy-sidecar",
		},
		{
			name:     "v0.5",
			faulty:   withIssuer(goodIssuer, "", "images: {redirectInit: 'a.example/proxy-init:v0.5.0'}"),
			fixed:    soundProxySidecar,
			want:     "warning image-of-other-line defaults.images.redirectInit",
			wantText: "fits neither profile",
		},
	})
}
