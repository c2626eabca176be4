package cmd

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

// readCluster connects as Helm would, lets read fill a snapshot, and describes the cluster.
func (a *app) readCluster(ctx context.Context, read func(*snapshot.Reader) error) (_ *snapshot.Snapshot, target string, err error) {
	loader := a.helm.RESTClientGetter().ToRawKubeConfigLoader()
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, "", fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	config, err := a.helm.RESTClientGetter().ToRESTConfig()
	// With nothing configured, client-go falls back to a local port that nobody means.
	if clientcmd.IsEmptyConfig(err) || err == nil && a.helm.KubeAPIServer == "" && config.Host == "http://localhost:8080" && len(raw.Clusters) == 0 {
		return nil, "", fmt.Errorf("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")
	} else if err != nil {
		return nil, "", fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	// Requests go one at a time, so the client's own rate limit would only add waiting.
	config.QPS, config.Timeout, config.WarningHandler = cmp.Or(a.helm.QPS, -1), a.timeout, rest.NoWarnings{}
	config.UserAgent = "helm-kagenti/" + a.version

	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	steps := make(chan string)
	done := make(chan error, 1)
	var reader *snapshot.Reader
	go func() {
		var err error
		reader, err = snapshot.Connect(ctx, config, func(step string) {
			select {
			case steps <- step:
			case <-ctx.Done():
			}
		})
		if err == nil {
			err = read(reader)
		}
		done <- err
	}()

	// Only a step that takes a while is worth a line.
	const patience = time.Second
	step, slow := "connecting to "+config.Host, time.After(patience)
	for {
		select {
		case step = <-steps:
			slow = time.After(patience)
		case <-slow:
			fmt.Fprintln(a.stderr, step+"...")
		case <-ctx.Done():
		case err = <-done:
			if ctx.Err() == nil {
				if err != nil {
					return nil, "", err
				}
				return reader.Snapshot, fmt.Sprintf("Cluster %s (context %s, %s)", config.Host, cmp.Or(a.helm.KubeContext, raw.CurrentContext, "none"), reader.ServerVersion), nil
			}
		}
		if ctx.Err() != nil {
			return nil, "", fmt.Errorf("gave up after %s while %s; check the cluster, or raise --timeout", a.timeout, step)
		}
	}
}
