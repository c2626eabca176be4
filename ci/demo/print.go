package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
)

func printStep(title string) {
	fmt.Printf("\n==> %s\n", title)
}

// printContainers prints a table of a Pod's containers, in the order in which they start.
func printContainers(out io.Writer, spec *corev1.PodSpec, injectedNames []string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "    CONTAINER\tROLE\tIMAGE")
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		role := containerRole(&container, injectedNames)
		fmt.Fprintf(table, "    %s\t%s\t%s\n", container.Name, role, container.Image)
	}
	table.Flush()
}

func containerRole(container *corev1.Container, injectedNames []string) string {
	if !slices.Contains(injectedNames, container.Name) {
		return "app"
	}
	// An init container with a restart policy is a native sidecar.
	if container.RestartPolicy != nil {
		return "injected sidecar"
	}
	return "injected, runs once"
}

// printAccessInstructions prints the commands that point the user's shell at the running cluster.
func printAccessInstructions(out io.Writer, clusterEnv []string, helmDir, kubectlDir string) {
	fmt.Fprint(out, "\nThe cluster is still running. Use it with:\n\n")
	for _, variable := range clusterEnv {
		name, value, _ := strings.Cut(variable, "=")
		// HELM_DATA_HOME is where Helm finds the plugin.
		if name == "KUBECONFIG" || name == "HELM_DATA_HOME" {
			fmt.Fprintf(out, "  export %s=%q\n", name, value)
		}
	}
	fmt.Fprintf(out, "  export PATH=\"%s:%s:$PATH\"\n", helmDir, kubectlDir)
	fmt.Fprint(out, "\nStop it with: make demo-down\n")
}
