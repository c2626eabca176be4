package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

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
