package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

//go:embed sample-deployment.yaml
var sampleDeployment string

// measurePreview shows how the cost of a preview grows with its input.
func measurePreview(ctx context.Context, dir string) {
	oldValues := "old-values.yaml"
	writeFile(dir, oldValues, []byte("defaults: {auth: {issuer: '"+issuer+"'}}"))
	small := writeDeployments(dir, 2500)
	large := writeDeployments(dir, 25000)

	printTableHeader("A preview of many agents", "Flags", "CPU for 2,500", "CPU for 25,000", "Peak memory for 25,000")
	for _, flags := range []string{"-o text", "--no-diff", "-o markdown", "-o json", "-o yaml", "--against " + oldValues} {
		smallSeconds, _ := runPreview(ctx, dir, small, flags)
		largeSeconds, peakMiB := runPreview(ctx, dir, large, flags)
		fmt.Printf("| `%s` | %.1f s | %.0f s | %d MiB |\n", flags, smallSeconds, largeSeconds, peakMiB)
	}
}

// writeDeployments returns the path of a file with that many agents, in 50 namespaces.
func writeDeployments(dir string, count int) string {
	file := must(os.Create(filepath.Join(dir, fmt.Sprintf("agents-%d.yaml", count))))
	for number := range count {
		numbers := strings.NewReplacer("NUMBER", strconv.Itoa(number), "TEAM", strconv.Itoa(number%50))
		must(numbers.WriteString(file, sampleDeployment))
	}
	mustSucceed(file.Close())
	return file.Name()
}

// runPreview discards the output, which would make this process large.
func runPreview(ctx context.Context, dir, file, flags string) (cpuSeconds float64, peakMiB int64) {
	args := append([]string{"preview", file}, strings.Fields(flags)...)
	preview := exec.CommandContext(ctx, builtProgram("helm-kagenti"), args...)
	preview.Dir = dir
	preview.Stderr = os.Stderr
	mustSucceed(preview.Run())

	state := preview.ProcessState
	return (state.UserTime() + state.SystemTime()).Seconds(), state.SysUsage().(*syscall.Rusage).Maxrss / 1024
}
