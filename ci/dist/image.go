package main

import (
	"archive/tar"
	"errors"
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

// packageImage writes an OCI archive of what the Dockerfile builds: the program alone.
// It needs no container engine.
func (r *release) packageImage(platforms []string) error {
	index := v1.ImageIndex(empty.Index)
	for _, platform := range platforms {
		goos, goarch, _ := strings.Cut(platform, "/")
		image, err := r.image(goos, goarch)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: goos, Architecture: goarch}}})
	}
	folder, err := layout.Write(filepath.Join(r.scratch, "image"), empty.Index)
	if err != nil {
		return err
	}
	tag := strings.ReplaceAll(r.version, "+", "_")
	if err := folder.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": *repository + ":" + tag})); err != nil {
		return err
	}
	return writeFile(r.output("kagenti-webhook-"+r.version+"-image.tar"), func(w io.Writer) error { return writeTar(w, string(folder)) })
}

func (r *release) image(goos, goarch string) (v1.Image, error) {
	program, err := r.build("./server", "kagenti-webhook", goos+"/"+goarch)
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(program)
	if err != nil {
		return nil, err
	}
	err = writeFile(program+".tar", func(w io.Writer) error {
		archive := tar.NewWriter(w)
		headerErr := archive.WriteHeader(&tar.Header{Name: "kagenti-webhook", Mode: 0o755, Size: int64(len(content))})
		_, err := archive.Write(content)
		return errors.Join(headerErr, err, archive.Close())
	})
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromFile(program+".tar", tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: goos, Architecture: goarch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "65532:65532", Entrypoint: []string{"/kagenti-webhook"}, Labels: map[string]string{"org.opencontainers.image.version": r.version}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}
