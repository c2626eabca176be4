package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

const (
	release          = "kagenti-webhook"
	releaseNamespace = "kagenti-webhook-system"
	agentNamespace   = "team1"
	agent            = "weather-agent"
)

func show(ctx context.Context, runner testenv.Runner) (*testenv.Cluster, error) {
	step("Start etcd, kube-apiserver and kube-controller-manager")
	plane, err := testenv.StartControlPlane(ctx, testenv.ControlPlaneOptions{Runner: runner})
	if err != nil {
		return nil, err
	}
	if err := install(ctx, plane); err != nil {
		return nil, err
	}
	if err := deployAgent(ctx, plane.Cluster); err != nil {
		return nil, err
	}
	return plane.Cluster, runDoctor(ctx, plane.Cluster)
}

func runDoctor(ctx context.Context, cluster *testenv.Cluster) error {
	step("Ask the Helm plugin")
	if err := cluster.InstallPlugin(); err != nil {
		return err
	}
	checklist, err := run(ctx, cluster, testenv.Helm4, "kagenti", "doctor")
	if err == nil {
		fmt.Print("\n", checklist)
	}
	return err
}

func install(ctx context.Context, plane *testenv.ControlPlane) error {
	step("Install the chart. There is no node, so the server runs beside the cluster")
	address := testenv.FreeAddress()
	_, err := run(ctx, plane.Cluster, testenv.Helm4, "install", release, "./chart", "-n", releaseNamespace, "--create-namespace",
		"--wait", "--set", "replicaCount=0,webhook.url=https://"+address)
	if err != nil {
		return err
	}
	step("Start bin/kagenti-webhook with the Deployment's arguments, ConfigMaps and token")
	server, err := plane.StartServer(ctx, releaseNamespace, release, address)
	if err != nil {
		return err
	}
	return server.AwaitReady(ctx)
}

func deployAgent(ctx context.Context, cluster *testenv.Cluster) error {
	step("Deploy an agent with an AgentRuntime, and stand-ins for what the Kagenti platform provides")
	if err := cluster.CreateNamespace(ctx, agentNamespace, nil); err != nil {
		return err
	}
	const manifest = "docs/examples/weather-agent.yaml"
	if _, err := run(ctx, cluster, testenv.Kubectl, "apply", "-n", agentNamespace,
		"-f", "ci/demo/csi-driver.yaml", "-f", "docs/examples/agent-namespace.yaml", "-f", manifest); err != nil {
		return err
	}
	pods, err := cluster.AwaitPods(ctx, agentNamespace, "app="+agent, 1)
	if err != nil {
		return err
	}
	deployment, err := cluster.AppsV1().Deployments(agentNamespace).Get(ctx, agent, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pod, template := &pods[0], &deployment.Spec.Template.Spec
	status, err := inject.ParseStatus(pod.Annotations[inject.StatusAnnotation])
	if err != nil {
		return fmt.Errorf("the Pod was not injected: %w", err)
	}

	step("Its Pod has the sidecars")
	printContainers(&pod.Spec, status.Sidecars)
	fmt.Printf("\n    From AgentRuntime %s, on container %s:\n", status.AgentRuntime, pod.Spec.Containers[0].Name)
	for _, variable := range pod.Spec.Containers[0].Env {
		fmt.Printf("      %s=%s\n", variable.Name, variable.Value)
	}

	step("Its Deployment does not, so Argo CD and Flux see no drift")
	printContainers(template, status.Sidecars)
	fmt.Println()
	if _, err := run(ctx, cluster, testenv.Kubectl, "diff", "-n", agentNamespace, "-f", manifest); err != nil {
		return err
	}
	fmt.Println("    (no difference)")
	return nil
}

func printContainers(pod *corev1.PodSpec, sidecars []string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "    CONTAINER\tROLE\tIMAGE")
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		role := "app"
		if slices.Contains(sidecars, c.Name) {
			role = "injected, runs once"
			if c.RestartPolicy != nil {
				role = "injected sidecar"
			}
		}
		fmt.Fprintf(table, "    %s\t%s\t%s\n", c.Name, role, c.Image)
	}
	table.Flush()
}

func step(title string) { fmt.Printf("\n==> %s\n", title) }

// run shows a command as a user would type it, and runs it from the checkout's root.
func run(ctx context.Context, cluster *testenv.Cluster, tool testenv.Tool, args ...string) (string, error) {
	fmt.Printf("    $ %s %s\n", tool.Program, strings.Join(args, " "))
	cmd := cluster.Command(ctx, tool, args...)
	cmd.Dir = testenv.Path()
	output := testenv.Run(cmd)
	return output.Stdout, output.Err
}
