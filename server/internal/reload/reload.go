// Package reload keeps the Injector in step with its two configuration files.
package reload

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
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
