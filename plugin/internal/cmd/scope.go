package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/fleet"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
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

// readAgents reads the cluster, and passes the agents in scope to then, sorted, while it is still connected.
func (s *fleetScope) readAgents(
	ctx context.Context, then func(*snapshot.Reader, []*fleet.Agent) error,
) (target string, err error) {
	selector, err := labels.Parse(s.selector)
	if err != nil {
		return "", fmt.Errorf("--selector: %w; write it like app=weather", err)
	}
	_, target, err = s.readCluster(ctx, func(reader *snapshot.Reader) error {
		if err := s.fill(reader); err != nil {
			return err
		}
		agents := fleet.Find(reader.Snapshot)
		for _, agent := range agents {
			if agent.Err != nil {
				return fmt.Errorf("cannot read an agent of namespace %s: %w", agent.Unmodified.Namespace, agent.Err)
			}
		}
		agents = slices.DeleteFunc(agents, func(agent *fleet.Agent) bool { return !agent.HasLabels(selector) })
		slices.SortFunc(agents, compareAgents)
		return then(reader, agents)
	})
	return target + ": " + s.String(), err
}

func compareAgents(a, b *fleet.Agent) int {
	first, second := a.Workload(), b.Workload()
	return cmp.Or(
		cmp.Compare(first.Namespace, second.Namespace),
		cmp.Compare(first.Name, second.Name),
		cmp.Compare(first.Kind, second.Kind),
	)
}

func (s *fleetScope) fill(reader *snapshot.Reader) error {
	if !s.allNamespaces {
		if err := reader.LimitTo(s.namespace()); err != nil {
			return err
		}
	}
	reader.ReadWebhooks()
	// --namespace is the agents', so it does not help to choose among installs.
	if err := reader.ReadInstall(s.release, ""); err != nil {
		return err
	}
	if reader.Install == nil && reader.Unread[snapshot.SourceInstalls] == nil {
		return errors.New("kagenti-webhook is not installed in this cluster; helm kagenti doctor says what that leaves unprotected")
	}
	reader.ObserveIfConfigIsUnread()
	reader.ReadAgents(s.namespace())
	if err := reader.Unread[snapshot.SourceAgents]; err != nil {
		// A list with gaps would look like a fleet without those agents.
		return fmt.Errorf("cannot list the agents: %w", err)
	}
	return nil
}
