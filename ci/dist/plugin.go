package main

import (
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// packagePlugin writes an archive that unpacks into Helm's plugin directory.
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

	name := fmt.Sprintf("helm-kagenti-%s-%s-%s", r.version, target.os, target.arch)
	if target.os == "windows" {
		path := r.addArtifact(name + ".zip")
		return createArchive(path, stagingDir, writeZip)
	}
	path := r.addArtifact(name + ".tar.gz")
	return createArchive(path, stagingDir, writeTarGzip)
}
