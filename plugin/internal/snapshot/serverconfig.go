package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// ReapplyChart is the fix for one of the chart's objects that was changed or deleted by hand.
const ReapplyChart = "sync the chart again, or run helm upgrade with the same values (on Helm 4, add --force-conflicts)"

// readServerConfig builds the engine from the ConfigMaps that the install's Deployment mounts.
func (r *Reader) readServerConfig() {
	deployment := r.Install.Deployment
	if deployment == nil {
		missing := errors.New("the server's Deployment does not exist")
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
	r.Engine.Injector = inject.New(parsed, gates)
}

// fallbackConfigAnnotation holds the config.yaml with which a replica of the server was rolled out.
const fallbackConfigAnnotation = names.Prefix + "fallback-config"

// servedChartImage returns the chart's image as new Pods get it. A replica keeps the one that it was
// rolled out with, so the configured one counts only once a replica that has it is ready.
func (r *Reader) servedChartImage(configured string) (string, error) {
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

// ConfigFindings reports each of the server's ConfigMaps that is missing, or that the plugin's engine rejects.
func (i *Install) ConfigFindings(pluginVersion string) finding.List {
	var found finding.List
	for name, err := range i.ConfigErrors {
		f := finding.Finding{
			Code:     codes.InvalidConfig,
			Severity: finding.Error,
			Subject:  finding.About("ConfigMap", i.Deployment.Namespace, name),
		}
		switch {
		case apierrors.IsNotFound(err):
			f.Message = "the server's ConfigMap does not exist, so no new replica of the server can start"
			f.Fix = ReapplyChart
		case i.PredatesFallback() || i.Version != pluginVersion:
			// That server may well accept the file.
			f.Code = codes.VersionMismatch
			f.Subject = finding.About("release", i.Namespace, i.Name)
			f.Message = "the release is of another version than this plugin, which cannot read its configuration"
			f.Fix = "use the plugin that came with that release, or upgrade the release as docs/changelog.md says"
		default:
			f.Message = "the server rejects its ConfigMap, so running replicas keep their last good configuration, " +
				"and new ones start only if they were rolled out with a valid one: " + err.Error()
			f.Fix = "correct the values if they are the cause, or roll the release back; otherwise " + ReapplyChart
		}
		found.Add(f)
	}
	return found.Sorted()
}

// readConfigFile parses one key of one of the server's ConfigMaps. On failure it records the error and returns nil.
func readConfigFile[T any](r *Reader, name, key string, parse func([]byte) (*T, error)) *T {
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
func (r *Reader) recordConfigError(name string, err error) {
	r.Unread[SourceServerConfig] = fmt.Errorf("ConfigMap %s: %w", name, err)
	_, invalid := errors.AsType[problem.Problems](err)
	if invalid || apierrors.IsNotFound(err) {
		r.Install.ConfigErrors[name] = err
	}
	if invalid && r.Install.PredatesFallback() {
		// The engine would advise checking the spelling of keys that are right for that release.
		r.Unread[SourceServerConfig] = errors.New("it is that of a release before 0.3.0")
	}
}

// injectorWith takes a constant config.yaml and feature-gates.yaml, which always parse.
func injectorWith(configFile, gatesFile string) *inject.Injector {
	parsed, _ := config.Parse([]byte(configFile))
	gates, _ := config.ParseGates([]byte(gatesFile))
	return inject.New(parsed, gates)
}

// ObserveIfConfigIsUnread lets the checks of one namespace go on without the server's configuration, which
// an app team may not read. They then look at the Pods that the server has really injected. Call ReadInstall first.
func (r *Reader) ObserveIfConfigIsUnread() {
	if r.Engine.Injector != nil {
		return
	}
	r.ConfigIsUnknown = true
	gates := "{}"
	if w := r.InstalledWebhook(); w != nil && w.Objects.Forbids(names.TypeLabel, names.Tool) {
		gates = "injectTools: false"
	}
	// This engine only finds each Pod's workload, and tells whether the Pod asks for AuthBridge under either name.
	r.Engine.Injector = injectorWith("rossoctl: {enabled: true}", gates)
}
