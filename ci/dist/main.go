// Command dist builds everything that a release publishes, under the chart's version.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

var (
	out             = flag.String("out", "dist", "the `folder` to write to")
	pluginPlatforms = flag.String("plugin", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64", "the plugin's `platforms`")
	imagePlatforms  = flag.String("image", "linux/amd64,linux/arm64", "the image's `platforms`")
	repository      = flag.String("repository", defaultRepository, "the image's `name`, which also becomes the packaged chart's default")
)

const defaultRepository = "kagenti-webhook"

// release is one run of the build.
type release struct {
	version, scratch string
	files            []string
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	chart, err := chartutil.LoadChartfile(testenv.Path("chart", "Chart.yaml"))
	if err != nil {
		return err
	}
	r := &release{version: chart.Version}
	if r.scratch, err = os.MkdirTemp("", "kagenti-dist-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.scratch)
	if err := errors.Join(os.MkdirAll(*out, 0o755), r.packageChart()); err != nil {
		return err
	}
	for platform := range strings.SplitSeq(*pluginPlatforms, ",") {
		if err := r.packagePlugin(platform); err != nil {
			return err
		}
	}
	if err := r.packageImage(strings.Split(*imagePlatforms, ",")); err != nil {
		return err
	}
	return r.writeChecksums()
}

// output names a file of the release.
func (r *release) output(name string) string {
	fmt.Println(filepath.Join(*out, name))
	r.files = append(r.files, name)
	return filepath.Join(*out, name)
}

func (r *release) packageChart() error {
	staged := filepath.Join(r.scratch, "chart")
	values, err := os.ReadFile(testenv.Path("chart", "values.yaml"))
	stamped := strings.Replace(string(values), "repository: "+defaultRepository+"\n", "repository: "+*repository+"\n", 1)
	err = errors.Join(err, os.CopyFS(staged, os.DirFS(testenv.Path("chart"))), os.WriteFile(filepath.Join(staged, "values.yaml"), []byte(stamped), 0o644))
	if err != nil {
		return err
	}
	r.output("kagenti-webhook-" + r.version + ".tgz")
	return testenv.Offline(r.scratch).Run(context.Background(), testenv.Helm4, "package", staged, "--app-version", r.version, "--destination", *out).Err
}

// build compiles ./plugin or ./server, and returns the program's path.
func (r *release) build(source, name, platform string) (string, error) {
	goos, goarch, _ := strings.Cut(platform, "/")
	if goos == "windows" {
		name += ".exe"
	}
	program := filepath.Join(r.scratch, goos, goarch, name)
	cmd := exec.Command("go", "build", "-ldflags", "-s -X main.version="+r.version, "-o", program, source)
	cmd.Dir, cmd.Env = testenv.Path(), append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	return program, testenv.Run(cmd).Err
}

func (r *release) writeChecksums() error {
	var sums []byte
	for _, name := range r.files {
		content, err := os.ReadFile(filepath.Join(*out, name))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name)
	}
	return os.WriteFile(r.output("checksums.txt"), sums, 0o644)
}
