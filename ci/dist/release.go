package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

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
