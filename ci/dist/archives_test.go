package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readTar returns the regular files of an archive.
func readTar(t *testing.T, r io.Reader) fstest.MapFS {
	t.Helper()
	files := fstest.MapFS{}
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		if header.Typeflag != tar.TypeReg {
			continue
		}
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		files[header.Name] = &fstest.MapFile{Data: content, Mode: header.FileInfo().Mode()}
	}
}

func TestPluginArchiveForLinux(t *testing.T) {
	r := newTestRelease(t, "1.2.3")
	require.NoError(t, r.packagePlugin(linuxARM64))
	require.Equal(t, []string{"helm-kagenti-1.2.3-linux-arm64.tar.gz", "kagenti-1.2.3-linux-arm64.tgz"}, r.artifacts)

	compressed := readFile(t, r.outDir, r.artifacts[0])
	assert.Equal(t, compressed, readFile(t, r.outDir, r.artifacts[1]), "the two archives differ only in name")
	decompressor, err := gzip.NewReader(strings.NewReader(compressed))
	require.NoError(t, err)
	files := readTar(t, decompressor)
	wantNames := []string{"kagenti/bin/helm-kagenti", "kagenti/plugin.complete", "kagenti/plugin.yaml"}
	require.Equal(t, wantNames, slices.Sorted(maps.Keys(files)))

	program := files["kagenti/bin/helm-kagenti"]
	assert.Equal(t, "./plugin 1.2.3 linux/arm64", string(program.Data))
	assert.NotZero(t, program.Mode&0o100, "the program is executable")

	pluginYAML := string(files["kagenti/plugin.yaml"].Data)
	assert.Contains(t, pluginYAML, "platformCommand:")
	assert.NotContains(t, pluginYAML, "platformHooks:", "an archive has no source to build")
}

func TestPluginArchiveForWindows(t *testing.T) {
	r := newTestRelease(t, "1.2.3")
	require.NoError(t, r.packagePlugin(windowsAMD64))
	require.Equal(t, []string{"helm-kagenti-1.2.3-windows-amd64.zip", "kagenti-1.2.3-windows-amd64.tgz"}, r.artifacts)

	archive, err := zip.OpenReader(filepath.Join(r.outDir, r.artifacts[0]))
	require.NoError(t, err)
	defer archive.Close()
	program, err := fs.ReadFile(archive, "kagenti/bin/helm-kagenti.exe")
	require.NoError(t, err)
	assert.Equal(t, "./plugin 1.2.3 windows/amd64", string(program))

	decompressor, err := gzip.NewReader(strings.NewReader(readFile(t, r.outDir, r.artifacts[1])))
	require.NoError(t, err)
	assert.Contains(t, readTar(t, decompressor), "kagenti/bin/helm-kagenti.exe")
}

func TestImageArchive(t *testing.T) {
	r := newTestRelease(t, "1.2.3+abc")
	targets := []platform{linuxAMD64, linuxARM64}
	require.NoError(t, r.packageImage(targets))
	require.Equal(t, []string{"kagenti-webhook-1.2.3+abc-image.tar"}, r.artifacts)

	layoutDir := t.TempDir()
	archive := readFile(t, r.outDir, r.artifacts[0])
	require.NoError(t, os.CopyFS(layoutDir, readTar(t, strings.NewReader(archive))))
	root, err := layout.ImageIndexFromPath(layoutDir)
	require.NoError(t, err)
	rootManifest, err := root.IndexManifest()
	require.NoError(t, err)
	require.Len(t, rootManifest.Manifests, 1)
	tagged := rootManifest.Manifests[0]
	assert.Equal(t, "registry.example/webhook:1.2.3_abc", tagged.Annotations["org.opencontainers.image.ref.name"])

	index, err := root.ImageIndex(tagged.Digest)
	require.NoError(t, err)
	indexManifest, err := index.IndexManifest()
	require.NoError(t, err)
	require.Len(t, indexManifest.Manifests, len(targets))

	for i, target := range targets {
		t.Run(target.arch, func(t *testing.T) {
			descriptor := indexManifest.Manifests[i]
			assert.Equal(t, "linux/"+target.arch, descriptor.Platform.String())
			assert.Equal(t, types.OCIManifestSchema1, descriptor.MediaType)

			image, err := index.Image(descriptor.Digest)
			require.NoError(t, err)
			config, err := image.ConfigFile()
			require.NoError(t, err)
			assert.Equal(t, target.arch, config.Architecture)
			assert.Equal(t, "65532:65532", config.Config.User)
			assert.Equal(t, []string{"/kagenti-webhook"}, config.Config.Entrypoint)

			fileSystem := mutate.Extract(image)
			defer fileSystem.Close()
			wantFiles := fstest.MapFS{
				"kagenti-webhook": {Data: []byte("./server 1.2.3+abc linux/" + target.arch), Mode: 0o755},
				"kagenti-proxy":   {Data: []byte("./server/proxy 1.2.3+abc linux/" + target.arch), Mode: 0o755},
			}
			assert.Equal(t, wantFiles, readTar(t, fileSystem))
		})
	}
}
