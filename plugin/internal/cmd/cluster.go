package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
)

const (
	// fallbackHost is where client-go connects when nothing is configured.
	fallbackHost = "http://localhost:8080"
	// unlimitedQPS turns off client-go's rate limit.
	unlimitedQPS = -1
	// progressDelay is how long a step must take before it is shown.
	progressDelay = time.Second
)

var errNoCluster = errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")

// loadKubeconfig returns the client configuration that Helm would use, and the name of its context.
func (a *app) loadKubeconfig() (config *rest.Config, kubeContext string, err error) {
	getter := a.helm.RESTClientGetter()
	kubeconfig, err := getter.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, "", fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	config, err = getter.ToRESTConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errNoCluster
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	userNamedCluster := a.helm.KubeAPIServer != "" || len(kubeconfig.Clusters) > 0
	if config.Host == fallbackHost && !userNamedCluster {
		return nil, "", errNoCluster
	}

	// The Client bounds its own requests, so a rate limit would only add waiting.
	config.QPS = cmp.Or(a.helm.QPS, unlimitedQPS)
	config.Timeout = a.timeout
	config.WarningHandler = rest.NoWarnings{}
	config.UserAgent = "helm-kagenti/" + a.version
	return config, cmp.Or(a.helm.KubeContext, kubeconfig.CurrentContext, "none"), nil
}

// inCluster connects as Helm would, and returns what work makes of the cluster. It prints each slow step on standard error,
// and gives up after --timeout. The work has its own goroutine, because not every call in it ends when the context does.
func inCluster[T any](ctx context.Context, a *app, work func(context.Context, *cluster.Client) (*T, error)) (*T, error) {
	config, kubeContext, err := a.loadKubeconfig()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()

	steps := make(chan string)
	onStep := func(step string) {
		select {
		case steps <- step:
		case <-ctx.Done():
		}
	}
	var result *T
	done := make(chan error, 1)
	go func() {
		client, err := cluster.Connect(ctx, config, kubeContext, onStep)
		if err == nil {
			result, err = work(ctx, client)
		}
		done <- err
	}()

	step := "connecting to " + config.Host
	stepIsSlow := time.After(progressDelay)
	for ctx.Err() == nil {
		select {
		case step = <-steps:
			stepIsSlow = time.After(progressDelay)
		case <-stepIsSlow:
			fmt.Fprintln(a.stderr, step+"...")
		case err := <-done:
			// A read that ends after the timeout is incomplete, even if it reports no error.
			if ctx.Err() == nil {
				return result, err
			}
		case <-ctx.Done():
		}
	}
	return nil, fmt.Errorf("gave up after %s while %s; check the cluster, or raise --timeout", a.timeout, step)
}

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
