package main

import (
	"fmt"
	"os/exec"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// sbomGenerator is pinned here and not in go.mod, so that it cannot raise the versions of what we ship.
const sbomGenerator = "github.com/CycloneDX/cyclonedx-gomod/cmd/cyclonedx-gomod@v1.10.0"

// writeSBOMs writes a CycloneDX software bill of materials for each program built so far. The generator reads
// the module list that Go records in a program, so that a file lists only what that platform links.
func (r *release) writeSBOMs() error {
	for _, program := range r.programs {
		target := program.target
		path := r.addArtifact(fmt.Sprintf("%s-%s-%s-%s.cdx.json", program.name, r.version, target.os, target.arch))
		cmd := exec.Command("go", "run", sbomGenerator,
			"bin", "-json", "-std", "-version", "v"+r.version, "-output", path, program.outputPath)
		output := testenv.Run(cmd)
		if output.Err != nil {
			return output.Err
		}
	}
	return nil
}
