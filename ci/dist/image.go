package main

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	serverProgram = "kagenti-webhook"
	proxyProgram  = "kagenti-proxy"
)

// packageImage writes an OCI archive of what the Dockerfile builds: the server and the proxy alone.
// It needs no container engine.
func (r *release) packageImage(targets []platform) error {
	index, err := r.buildIndex(targets)
	if err != nil {
		return err
	}
	layoutDir, err := layout.Write(filepath.Join(r.scratchDir, "image"), empty.Index)
	if err != nil {
		return err
	}

	// A chart's version may hold a plus sign, and an image's tag may not.
	tag := strings.ReplaceAll(r.version, "+", "_")
	annotations := map[string]string{"org.opencontainers.image.ref.name": r.repository + ":" + tag}
	if err := layoutDir.AppendIndex(index, layout.WithAnnotations(annotations)); err != nil {
		return err
	}

	path := r.addArtifact("kagenti-webhook-" + r.version + "-image.tar")
	return createArchive(path, string(layoutDir), writeTar)
}

// buildIndex returns a multi-platform image.
func (r *release) buildIndex(targets []platform) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, target := range targets {
		image, err := r.buildImage(target)
		if err != nil {
			return nil, err
		}
		descriptor := v1.Descriptor{Platform: &v1.Platform{OS: target.os, Architecture: target.arch}}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: descriptor})
	}
	return index, nil
}

func (r *release) buildImage(target platform) (v1.Image, error) {
	server, err := r.buildLayer("./server", serverProgram, target)
	if err != nil {
		return nil, err
	}
	proxy, err := r.buildLayer("./server/proxy", proxyProgram, target)
	if err != nil {
		return nil, err
	}

	image := mutate.MediaType(empty.Image, types.OCIManifestSchema1)
	image = mutate.ConfigMediaType(image, types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           target.os,
		Architecture: target.arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       "65532:65532",
			Entrypoint: []string{"/" + serverProgram},
			Labels:     map[string]string{"org.opencontainers.image.version": r.version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, server, proxy)
}

// buildLayer returns a layer with one program at its root.
func (r *release) buildLayer(goPackage, name string, target platform) (v1.Layer, error) {
	program, err := r.buildProgram(goPackage, name, target)
	if err != nil {
		return nil, err
	}
	layerFile := program + ".tar"
	if err := createArchive(layerFile, program, writeLayer); err != nil {
		return nil, err
	}
	return tarball.LayerFromFile(layerFile, tarball.WithMediaType(types.OCILayer))
}

// writeLayer writes a tar of the program. It records no owner or time, so that the same program gives the same digest.
func writeLayer(w io.Writer, program string) error {
	content, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	header := &tar.Header{Name: filepath.Base(program), Mode: 0o755, Size: int64(len(content))}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err := archive.Write(content); err != nil {
		return err
	}
	return archive.Close()
}
