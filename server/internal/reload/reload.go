// Package reload keeps the Injector in step with its two configuration files.
package reload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
	"github.com/kagenti/kagenti-webhook/server/internal/watch"
)

// pollInterval is how often the files are read. Polling two small files is cheap, and
// unlike inotify it cannot lose track of the symlinks that the kubelet swaps.
const pollInterval = 500 * time.Millisecond

// Reloader holds the Injector for the last good configuration.
type Reloader struct {
	injector atomic.Pointer[inject.Injector]

	// mutex guards both files, which polling and the ConfigMap watches update.
	mutex  sync.Mutex
	config *file[config.Config]
	gates  *file[config.Gates]

	watches []*configMapCache
}

// Paths say where one configuration file is.
type Paths struct {
	// File is reloaded when it changes. Empty means the built-in defaults.
	File string
	// Fallback, if set, is the content to start from when File is invalid or unreadable.
	Fallback string
}

// New reads both files. A bad file is an error unless it has a fallback. A bad fallback is always an error.
func New(configPaths, gatesPaths Paths) (*Reloader, error) {
	r := &Reloader{}
	r.config = &file[config.Config]{
		name:    "config.yaml",
		paths:   configPaths,
		parse:   r.parseConfig,
		onApply: r.rebuildInjector,
	}
	r.gates = &file[config.Gates]{
		name:    "feature-gates.yaml",
		paths:   gatesPaths,
		parse:   config.ParseGates,
		onApply: r.rebuildInjector,
	}
	if err := r.config.load(); err != nil {
		return nil, err
	}
	if err := r.gates.load(); err != nil {
		return nil, err
	}
	r.rebuildInjector()
	return r, nil
}

// parseConfig keeps the image that this server was rolled out with. An upgrade changes the ConfigMap first,
// and if its image is bad, the servers that stay must not give that image to new Pods.
func (r *Reloader) parseConfig(content []byte) (*config.Config, error) {
	parsed, err := config.Parse(content)
	if err == nil && r.config.fallback != nil {
		parsed.SetChartImage(r.config.fallback.ChartImage)
	}
	return parsed, err
}

// Injector returns the current Injector. Call it once per admission, so that a reload cannot split one.
func (r *Reloader) Injector() *inject.Injector {
	return r.injector.Load()
}

// Start reloads the files as they change, until the context ends.
func (r *Reloader) Start(ctx context.Context) error {
	for _, cache := range r.watches {
		go cache.Run(ctx)
	}
	wait.Until(r.poll, pollInterval, ctx.Done())
	return nil
}

func (r *Reloader) poll() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.config.poll()
	r.gates.poll()
}

func (r *Reloader) rebuildInjector() {
	r.injector.Store(inject.New(r.config.value, r.gates.value))
}

type configMapCache = watch.Cache[*corev1.ConfigMap]

// WatchConfigMaps also takes the files straight from their ConfigMaps, where those are named.
// The kubelet can take minutes to update a mount, and the replicas that a rollout is
// draining would go on injecting the old configuration. Call it before Start.
// The connection may be nil.
func (r *Reloader) WatchConfigMaps(
	clientFor func(namespace string) cluster.ConfigMapClient, connection watch.Connection,
	config, gates types.NamespacedName,
) {
	r.addWatch(clientFor(config.Namespace), connection, config, r.config.name, r.config.updateFromConfigMap)
	r.addWatch(clientFor(gates.Namespace), connection, gates, r.gates.name, r.gates.updateFromConfigMap)
}

// addWatch arranges for update to get the value of one key whenever the ConfigMap changes.
func (r *Reloader) addWatch(
	client cluster.ConfigMapClient, connection watch.Connection,
	name types.NamespacedName, key string, update func(content []byte),
) {
	if name.Name == "" {
		return
	}
	var cache *configMapCache
	onChange := func() {
		configMap := cache.Single()
		if configMap == nil {
			return
		}
		r.mutex.Lock()
		defer r.mutex.Unlock()
		update([]byte(configMap.Data[key]))
	}
	cache = watch.New[*corev1.ConfigMap](client, watch.Options{
		Description: "ConfigMap " + name.String(),
		Name:        name.Name,
		OnChange:    onChange,
		Connection:  connection,
	})
	r.watches = append(r.watches, cache)
}

// historyLimit is how many earlier versions of a ConfigMap are recognised when the mount catches up with them.
const historyLimit = 32

// The values of the result label of metrics.Reloads.
const (
	resultApplied  = "applied"
	resultRejected = "rejected"
)

// file is one configuration file. Its content arrives from disk and, sooner, from its ConfigMap.
type file[T config.Config | config.Gates] struct {
	// name is the file's key in its ConfigMap, and its name in logs and metrics.
	name  string
	paths Paths
	parse func([]byte) (*T, error)
	// onApply is called after value has changed.
	onApply func()

	// fallback is the content of paths.Fallback, parsed, or nil.
	fallback *T
	// value is the last good content, parsed.
	value *T
	// lastAttempt is the content that was last applied or rejected, or nil after a failed read.
	lastAttempt []byte

	// onDisk is the content of the last successful read.
	onDisk []byte
	// unreadable is true when the last read failed.
	unreadable bool
	// configMapHistory has the digests of what the ConfigMap has held, the current one last.
	configMapHistory [][sha256.Size]byte
}

// load reads the file for the first time, and starts from the fallback if the file is bad.
func (f *file[T]) load() error {
	metrics.InitCounter(metrics.Reloads, f.name, resultApplied)
	metrics.InitCounter(metrics.Reloads, f.name, resultRejected)

	// A bad fallback stops the start even beside a good file, so that the rollout that brought it fails.
	if f.paths.Fallback != "" {
		_, fallback, err := f.read(f.paths.Fallback)
		if err != nil {
			return err
		}
		f.fallback = fallback
		f.value = fallback
	}

	content, value, err := f.read(f.paths.File)
	f.onDisk = content
	f.lastAttempt = content
	if err != nil && f.paths.Fallback == "" {
		return err
	}
	if err != nil {
		f.unreadable = content == nil
		f.reject(err)
		return nil
	}
	f.value = value
	metrics.ConfigValid.WithLabelValues(f.name).Set(1)
	return nil
}

// read parses the file at a path, or returns the defaults for an empty path. It returns invalid content too.
func (f *file[T]) read(path string) (content []byte, value *T, err error) {
	content = []byte("{}")
	if path != "" {
		content, err = os.ReadFile(path)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot read %s: %w", f.name, err)
		}
	}
	value, err = f.parse(content)
	if err != nil {
		return content, nil, fmt.Errorf("%s is invalid: %w", path, err)
	}
	return content, value, nil
}

// poll applies the content on disk if it has changed.
func (f *file[T]) poll() {
	if f.paths.File == "" {
		return
	}
	content, err := os.ReadFile(f.paths.File)
	wasUnreadable := f.unreadable
	f.unreadable = err != nil
	if err != nil {
		if !wasUnreadable {
			f.lastAttempt = nil
			f.reject(err)
		}
		return
	}

	if !wasUnreadable && bytes.Equal(content, f.onDisk) {
		return
	}
	f.onDisk = content
	if !f.isSuperseded(content) {
		f.apply(content)
	}
}

// updateFromConfigMap applies the ConfigMap's content if it has changed.
func (f *file[T]) updateFromConfigMap(content []byte) {
	digest := sha256.Sum256(content)
	if f.configMapHolds(digest) {
		return
	}
	excess := max(0, len(f.configMapHistory)-historyLimit)
	f.configMapHistory = append(f.configMapHistory[excess:], digest)
	f.apply(content)
}

// isSuperseded is true for content that the ConfigMap has held and has since replaced. A lagging mount shows it.
func (f *file[T]) isSuperseded(content []byte) bool {
	digest := sha256.Sum256(content)
	return slices.Contains(f.configMapHistory, digest) && !f.configMapHolds(digest)
}

func (f *file[T]) configMapHolds(digest [sha256.Size]byte) bool {
	count := len(f.configMapHistory)
	return count > 0 && f.configMapHistory[count-1] == digest
}

// apply puts valid content to use, and rejects any other. The same content twice in a row counts once.
func (f *file[T]) apply(content []byte) {
	if f.lastAttempt != nil && bytes.Equal(content, f.lastAttempt) {
		return
	}
	f.lastAttempt = content
	value, err := f.parse(content)
	if err != nil {
		f.reject(err)
		return
	}

	f.value = value
	f.onApply()
	metrics.Reloads.WithLabelValues(f.name, resultApplied).Inc()
	metrics.ConfigValid.WithLabelValues(f.name).Set(1)
	slog.Info("configuration reloaded", "file", f.name)
}

func (f *file[T]) reject(err error) {
	metrics.Reloads.WithLabelValues(f.name, resultRejected).Inc()
	metrics.ConfigValid.WithLabelValues(f.name).Set(0)
	slog.Error("configuration rejected; the last good one stays in use", "file", f.name, "error", err)
}
