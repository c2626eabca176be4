package cmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
)

// fleetScope says which agents status and restart look at.
type fleetScope struct {
	*app
	allNamespaces bool
	selector      string
	// release is empty when any release will do.
	release string
}

func (s *fleetScope) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "include the agents of every namespace")
	flags.StringVarP(&s.selector, "selector", "l", "",
		"include only the workloads whose own labels, together with their Pods', match this `SELECTOR`")
	flags.StringVar(&s.release, "release", "", "the `NAME` of the Helm release, if there are several")
}

// namespace returns metav1.NamespaceAll for -A, which wins over -n as it does in kubectl.
func (s *fleetScope) namespace() string {
	if s.allNamespaces {
		return metav1.NamespaceAll
	}
	return s.helm.Namespace()
}

// String continues the description of a cluster.
func (s *fleetScope) String() string {
	description := "namespace " + s.namespace()
	if s.allNamespaces {
		description = "all namespaces"
	}
	if s.selector != "" {
		description += ", selector " + s.selector
	}
	return description
}

// flags returns those that choose the same agents again.
func (s *fleetScope) flags() []string {
	flags := []string{"-n", s.namespace()}
	if s.allNamespaces {
		flags = []string{"-A"}
	}
	if s.selector != "" {
		flags = append(flags, "-l", s.selector)
	}
	return flags
}

// withAgents reads the cluster, and returns what work makes of the agents in scope while it is still connected.
func withAgents[T any](
	ctx context.Context, s *fleetScope, work func(context.Context, *cluster.Client, *agents.Fleet, []*agents.Agent) (*T, error),
) (*T, error) {
	selector, err := labels.Parse(s.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w; write it like app=weather", err)
	}
	want := cluster.Want{Namespace: s.namespace(), Agents: true, SidecarNeeds: true, Release: s.release, AllowUnknownConfig: true}
	return inCluster(ctx, s.app, func(ctx context.Context, client *cluster.Client) (*T, error) {
		snapshot, err := client.Read(ctx, want)
		if err != nil {
			return nil, err
		}
		fleet := agents.New(snapshot, s.version)
		selected, err := fleet.Select(selector)
		if err != nil {
			return nil, err
		}
		return work(ctx, client, fleet, selected)
	})
}
