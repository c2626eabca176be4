package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// release is one run of the build.
type release struct {
	version    string
	repository string
	outDir     string
	scratchDir string
	// compile is goBuild, except in tests.
	compile func(buildRequest) error

	// artifacts are the names of the files in outDir so far.
	artifacts []string
	// programs are those that have been built so far.
	programs []buildRequest
}

// buildRequest describes the server, the proxy or the plugin, to compile for one platform.
type buildRequest struct {
	name       string
	goPackage  string
	version    string
	target     platform
	outputPath string
}

// addArtifact records a file of the release for the checksums. It prints and returns the file's path.
func (r *release) addArtifact(name string) string {
	r.artifacts = append(r.artifacts, name)
	path := filepath.Join(r.outDir, name)
	fmt.Println(path)
	return path
}

// buildProgram compiles a main package, and returns the program's path.
func (r *release) buildProgram(goPackage, name string, target platform) (string, error) {
	path := filepath.Join(r.scratchDir, target.os, target.arch, name)
	if target.os == "windows" {
		path += ".exe"
	}
	request := buildRequest{name: name, goPackage: goPackage, version: r.version, target: target, outputPath: path}
	r.programs = append(r.programs, request)
	return path, r.compile(request)
}

func goBuild(request buildRequest) error {
	ldflags := "-s -X main.version=" + request.version
	cmd := exec.Command("go", "build", "-ldflags", ldflags, "-o", request.outputPath, request.goPackage)
	cmd.Dir = testenv.Path()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+request.target.os, "GOARCH="+request.target.arch)
	return testenv.Run(cmd).Err
}

// writeChecksums lists every artifact in the format that sha256sum --check reads.
func (r *release) writeChecksums() error {
	var lines []byte
	for _, name := range r.artifacts {
		content, err := os.ReadFile(filepath.Join(r.outDir, name))
		if err != nil {
			return err
		}
		lines = fmt.Appendf(lines, "%x  %s\n", sha256.Sum256(content), name)
	}
	path := r.addArtifact("checksums.txt")
	return os.WriteFile(path, lines, 0o644)
}

// packageChart runs helm package on a copy of the chart that names the release's image.
func (r *release) packageChart() error {
	chartDir, err := r.stageChart()
	if err != nil {
		return err
	}
	// Helm chooses this name.
	r.addArtifact("kagenti-webhook-" + r.version + ".tgz")
	output := testenv.Offline(r.scratchDir).Run(context.Background(), testenv.Helm4,
		"package", chartDir, "--app-version", r.version, "--destination", r.outDir)
	return output.Err
}

// stageChart copies the chart, sets image.repository in the copy, and returns the copy's directory.
func (r *release) stageChart() (string, error) {
	chartDir := filepath.Join(r.scratchDir, "chart")
	if err := os.CopyFS(chartDir, os.DirFS(testenv.Path("chart"))); err != nil {
		return "", err
	}

	// Editing the text keeps the comments, which helm show values prints.
	if err := r.setRepository(filepath.Join(chartDir, "values.yaml"), "repository: %s\n"); err != nil {
		return "", err
	}
	return chartDir, r.setRepository(filepath.Join(chartDir, "README.md"), "| `image.repository` | `%s` |")
}

// setRepository replaces the default repository with the release's, where the file has it in the given format.
func (r *release) setRepository(file, format string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	defaultText := fmt.Sprintf(format, defaultRepository)
	before, after, found := strings.Cut(string(content), defaultText)
	if !found {
		return fmt.Errorf("%s does not contain %q", filepath.Base(file), defaultText)
	}
	edited := before + fmt.Sprintf(format, r.repository) + after
	return os.WriteFile(file, []byte(edited), 0o644)
}

// packagePlugin writes two archives of the plugin: one to unpack into Helm's plugin directory, and one for
// Helm 4's plugin install. Both hold the directory kagenti.
func (r *release) packagePlugin(target platform) error {
	program, err := r.buildProgram("./plugin", "helm-kagenti", target)
	if err != nil {
		return err
	}
	stagingDir := program + ".staged"
	stage := exec.Command(testenv.Path("ci", "stage-plugin.sh"), program, filepath.Join(stagingDir, "kagenti"))
	output := testenv.Run(stage)
	if output.Err != nil {
		return output.Err
	}

	versionAndPlatform := fmt.Sprintf("%s-%s-%s", r.version, target.os, target.arch)
	extension := ".tar.gz"
	format := writeTarGzip
	if target.os == "windows" {
		extension = ".zip"
		format = writeZip
	}
	toUnpack := r.addArtifact("helm-kagenti-" + versionAndPlatform + extension)
	if err := createArchive(toUnpack, stagingDir, format); err != nil {
		return err
	}

	// Helm 4 reads no zip, and expects the directory to be named like the part of the file's name before the version.
	toInstall := r.addArtifact("kagenti-" + versionAndPlatform + ".tgz")
	return createArchive(toInstall, stagingDir, writeTarGzip)
}

// archiveFormat writes the file or directory at source to w.
type archiveFormat func(w io.Writer, source string) error

// createArchive writes the file or directory at source to a new file.
func createArchive(path, source string, format archiveFormat) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	err = format(file, source)
	return errors.Join(err, file.Close())
}

func writeZip(w io.Writer, dir string) error {
	archive := zip.NewWriter(w)
	err := archive.AddFS(os.DirFS(dir))
	return errors.Join(err, archive.Close())
}

func writeTar(w io.Writer, dir string) error {
	archive := tar.NewWriter(w)
	err := archive.AddFS(os.DirFS(dir))
	return errors.Join(err, archive.Close())
}

func writeTarGzip(w io.Writer, dir string) error {
	compressor := gzip.NewWriter(w)
	err := writeTar(compressor, dir)
	return errors.Join(err, compressor.Close())
}
