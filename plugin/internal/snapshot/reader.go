package snapshot

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Reader fills a Snapshot from a cluster. Call ReadWebhooks first. Each other method names the ones that
// must come before it. A read that fails is recorded in Unread, so that the other checks can still run.
type Reader struct {
	*Snapshot
	ctx       context.Context
	config    *rest.Config
	clientset kubernetes.Interface
	client    client.Client
	// progress is told of each step as it starts.
	progress func(step string)
}

// Connect returns a Reader for a cluster. It fails if the cluster does not answer, or rejects the credentials.
func Connect(ctx context.Context, config *rest.Config, progress func(step string)) (*Reader, error) {
	s := newSnapshot()
	s.Live = true

	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	serverVersion, err := clientset.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, connectionError(config.Host, err)
	}
	s.ServerVersion = serverVersion.GitVersion

	genericClient, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	return &Reader{
		Snapshot:  s,
		ctx:       ctx,
		config:    config,
		clientset: clientset,
		client:    genericClient,
		progress:  progress,
	}, nil
}

// connectionError adds advice to the error of the first request.
func connectionError(host string, err error) error {
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the cluster at %s rejects your credentials; log in again, or check --kube-context", host)
	}
	// A url.Error would repeat the host.
	if requestErr, ok := errors.AsType[*url.Error](err); ok {
		err = requestErr.Err
	}
	return fmt.Errorf("cannot reach the cluster at %s: %w; check --kube-context and KUBECONFIG", host, err)
}
