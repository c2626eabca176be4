package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// installFault is why the server's configuration is unread although no request has failed.
type installFault string

func (f installFault) Error() string { return string(f) }

// readServerConfig reads the ConfigMaps that the install's Deployment mounts.
func (r *reader) readServerConfig() {
	deployment := r.Install.Deployment
	if deployment == nil {
		var missing error = installFault("the server's Deployment does not exist")
		r.Unread[SourceServerConfig] = cmp.Or(r.Unread[SourceInstalls], missing)
		return
	}
	r.Install.ConfigErrors = map[string]error{}
	parsed := readConfigFile(r, deployment.Name+"-defaults", "config.yaml", config.Parse)
	gates := readConfigFile(r, deployment.Name+"-feature-gates", "feature-gates.yaml", config.ParseGates)
	if parsed == nil || gates == nil {
		return
	}
	image, err := r.servedChartImage(parsed.ChartImage)
	if err != nil {
		r.Unread[SourceServerConfig] = fmt.Errorf("the Pods of its unfinished rollout: %w", err)
		return
	}
	parsed.SetChartImage(image)
	r.Config = parsed
	r.Gates = gates
}

// fallbackConfigAnnotation holds the config.yaml with which a replica of the server was rolled out.
const fallbackConfigAnnotation = names.Prefix + "fallback-config"

// servedChartImage returns the chart's image as new Pods get it. A replica keeps the one that it was
// rolled out with, so the configured one counts only once a replica that has it is ready.
func (r *reader) servedChartImage(configured string) (string, error) {
	deployment := r.Install.Deployment
	if deployment.Status.UpdatedReplicas == deployment.Status.Replicas {
		return configured, nil
	}
	options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)}
	replicas, err := r.clientset.CoreV1().Pods(deployment.Namespace).List(r.ctx, options)
	if err != nil {
		return "", err
	}

	var served []string
	for i := range replicas.Items {
		replica := &replicas.Items[i]
		var fallback struct {
			ChartImage string `json:"chartImage"`
		}
		_ = yaml.Unmarshal([]byte(replica.Annotations[fallbackConfigAnnotation]), &fallback) // An earlier release has none.
		if fallback.ChartImage != "" && workloads.IsReady(replica) {
			served = append(served, fallback.ChartImage)
		}
	}
	if len(served) == 0 || slices.Contains(served, configured) {
		return configured, nil
	}
	return served[0], nil
}

// readConfigFile parses one key of one of the server's ConfigMaps. On failure it records the error and returns nil.
func readConfigFile[T any](r *reader, name, key string, parse func([]byte) (*T, error)) *T {
	configMaps := r.clientset.CoreV1().ConfigMaps(r.Install.Deployment.Namespace)
	configMap, err := configMaps.Get(r.ctx, name, metav1.GetOptions{})
	if err != nil {
		r.recordConfigError(name, err)
		return nil
	}
	if configMap.Annotations[RenderedCRDKey] != "" {
		r.Install.RenderedCRD = true
	}
	parsed, err := parse([]byte(configMap.Data[key]))
	if err != nil {
		r.recordConfigError(name, err)
		return nil
	}
	return parsed
}

// recordConfigError marks the configuration as unread. A ConfigMap that is missing or invalid is also
// a fault of the install, while one that the user may not read is not.
func (r *reader) recordConfigError(name string, err error) {
	r.Unread[SourceServerConfig] = fmt.Errorf("ConfigMap %s: %w", name, err)
	_, invalid := errors.AsType[problem.Problems](err)
	if invalid || apierrors.IsNotFound(err) {
		r.Install.ConfigErrors[name] = err
	}
	if invalid {
		r.Unread[SourceServerConfig] = installFault(r.Unread[SourceServerConfig].Error())
	}
	if invalid && r.Install.PredatesFallback() {
		// The engine would advise checking the spelling of keys that are right for that release.
		r.Unread[SourceServerConfig] = installFault("it is that of a release before 0.3.0")
	}
}
