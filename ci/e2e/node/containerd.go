package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// containerdConfigFormat takes the prefix of the images and the directory of the CNI configuration.
const containerdConfigFormat = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "%s/pause:test"
restrict_oom_score_adj = true # without CAP_SYS_RESOURCE, a process may not lower its score
disable_apparmor = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "%s"}
`

const cniConfig = `{
  "cniVersion": "0.4.0",
  "name": "node",
  "plugins": [{
    "type": "bridge",
    "bridge": "cni0",
    "isGateway": true,
    "hairpinMode": true,
    "ipam": {"type": "host-local", "ranges": [[{"subnet": "` + podCIDR + `"}]], "routes": [{"dst": "0.0.0.0/0"}]}
  }]
}`

// startContainerd returns once containerd holds the images that images.sh left in the runner's directory.
func startContainerd(ctx context.Context, runner testenv.Runner) error {
	configFile, err := writeContainerdConfig(runner.Dir, os.Getenv("E2E_IMAGES"))
	if err != nil {
		return err
	}
	archives, err := filepath.Glob(filepath.Join(runner.Dir, "images", "*.tar"))
	if err != nil {
		return err
	}
	containerd, err := runner.Start("containerd", "containerd", "--config", configFile)
	if err != nil {
		return err
	}

	for _, archive := range archives {
		// The import is retried, since containerd may not listen yet.
		err := containerd.Await(ctx, func() error {
			cmd := exec.Command("ctr", "-n", "k8s.io", "images", "import", archive)
			return testenv.Run(cmd).Err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// writeContainerdConfig writes the configuration of containerd and of its network, and returns the path of the first.
func writeContainerdConfig(dir, imagePrefix string) (string, error) {
	cniFile := filepath.Join(dir, "node.conflist")
	if err := os.WriteFile(cniFile, []byte(cniConfig), 0o600); err != nil {
		return "", err
	}
	configFile := filepath.Join(dir, "containerd.toml")
	config := fmt.Appendf(nil, containerdConfigFormat, imagePrefix, dir)
	return configFile, os.WriteFile(configFile, config, 0o600)
}
