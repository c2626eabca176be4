package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

const (
	releaseName      = "kagenti-webhook"
	releaseNamespace = "kagenti-webhook-system"
	agentNamespace   = "team1"
	agentName        = "travel-agent"
	agentManifest    = "docs/examples/travel-agent.yaml"
)

// runSteps runs the whole demo, and returns the cluster that it started.
func runSteps(ctx context.Context, runner testenv.Runner) (*testenv.Cluster, error) {
	printStep("Start etcd, kube-apiserver and kube-controller-manager")
	plane, err := testenv.StartControlPlane(ctx, testenv.ControlPlaneOptions{Runner: runner})
	if err != nil {
		return nil, err
	}
	if err := installWebhook(ctx, plane); err != nil {
		return nil, err
	}
	pod, err := deployAgent(ctx, plane.Cluster)
	if err != nil {
		return nil, err
	}
	if err := showInjection(ctx, plane.Cluster, pod); err != nil {
		return nil, err
	}
	if err := showProtection(ctx, plane, pod); err != nil {
		return nil, err
	}
	if err := runDoctor(ctx, plane.Cluster); err != nil {
		return nil, err
	}
	return plane.Cluster, nil
}

func installWebhook(ctx context.Context, plane *testenv.ControlPlane) error {
	printStep("Install the chart. There is no node, so the server runs beside the cluster")
	address := testenv.FreeAddress()
	_, err := runCommand(ctx, plane.Cluster, testenv.Helm4,
		"install", releaseName, "./chart", "-n", releaseNamespace, "--create-namespace", "--wait",
		"--set", "replicaCount=0,webhook.url=https://"+address)
	if err != nil {
		return err
	}

	printStep("Start bin/kagenti-webhook with the Deployment's arguments, ConfigMaps and token")
	server, err := plane.StartServer(ctx, releaseNamespace, releaseName, address)
	if err != nil {
		return err
	}
	return server.AwaitReady(ctx)
}

// deployAgent applies the example agent, and returns its Pod.
func deployAgent(ctx context.Context, cluster *testenv.Cluster) (*corev1.Pod, error) {
	printStep("Deploy an agent into an empty namespace. It asks for protection with the label kagenti.io/type: agent")
	if err := cluster.CreateNamespace(ctx, agentNamespace, nil); err != nil {
		return nil, err
	}
	_, err := runCommand(ctx, cluster, testenv.Kubectl, "apply", "-n", agentNamespace, "-f", agentManifest)
	if err != nil {
		return nil, err
	}
	pods, err := cluster.AwaitPods(ctx, agentNamespace, "app="+agentName, 1)
	if err != nil {
		return nil, err
	}
	return &pods[0], nil
}

// showInjection shows that the Pod has the sidecars, and that its Deployment is unchanged.
func showInjection(ctx context.Context, cluster *testenv.Cluster, pod *corev1.Pod) error {
	deployment, err := cluster.AppsV1().Deployments(agentNamespace).Get(ctx, agentName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	status, err := inject.ParseStatus(pod.Annotations[names.StatusAnnotation])
	if err != nil {
		return fmt.Errorf("the Pod was not injected: %w", err)
	}

	printStep("Its Pod has the sidecars")
	printContainers(os.Stdout, &pod.Spec, status.Sidecars)

	printStep("Its Deployment does not, so Argo CD and Flux see no drift")
	printContainers(os.Stdout, &deployment.Spec.Template.Spec, status.Sidecars)
	fmt.Println()
	// kubectl diff fails if there is a difference.
	_, err = runCommand(ctx, cluster, testenv.Kubectl, "diff", "-n", agentNamespace, "-f", agentManifest)
	if err != nil {
		return err
	}
	fmt.Println("    (no difference)")
	return nil
}

func runDoctor(ctx context.Context, cluster *testenv.Cluster) error {
	printStep("Ask the Helm plugin")
	if err := cluster.InstallPlugin(); err != nil {
		return err
	}
	checklist, err := runCommand(ctx, cluster, testenv.Helm4, "kagenti", "doctor")
	if err != nil {
		return err
	}
	fmt.Print("\n", checklist)
	return nil
}

// runCommand prints a command as a user would type it, runs it from the checkout's root, and returns its output.
func runCommand(ctx context.Context, cluster *testenv.Cluster, tool testenv.Tool, args ...string) (string, error) {
	fmt.Printf("    $ %s %s\n", tool.Program, strings.Join(args, " "))
	cmd := cluster.Command(ctx, tool, args...)
	cmd.Dir = testenv.Path()
	output := testenv.Run(cmd)
	return output.Stdout, output.Err
}
