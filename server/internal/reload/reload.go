// Package reload keeps the Injector in step with its two configuration files.
package reload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

// Polling two small files is cheap, and unlike inotify it cannot lose track of
// the symlinks that the kubelet swaps.
const pollEvery = 500 * time.Millisecond

// Reloader holds the Injector for the last good configuration.
type Reloader struct {
	current atomic.Pointer[inject.Injector]

	mutex  sync.Mutex
	config file[inject.Config]
	gates  file[inject.Gates]

	watches []func(context.Context)
}

// New reads both files; an empty path means the built-in defaults. A bad file is
// an error here, since there is no last good one to keep.
func New(configPath, gatesPath string) (*Reloader, error) {
	r := &Reloader{
		config: file[inject.Config]{name: "config.yaml", path: configPath, parse: inject.ParseConfig},
		gates:  file[inject.Gates]{name: "feature-gates.yaml", path: gatesPath, parse: inject.ParseGates},
	}
	if err := r.config.load(); err != nil {
		return nil, err
	}
	if err := r.gates.load(); err != nil {
		return nil, err
	}
	r.publish()
	return r, nil
}

// Injector returns the current Injector. One admission should use one.
func (r *Reloader) Injector() *inject.Injector { return r.current.Load() }

// Start reloads the files as they change, until the context ends.
func (r *Reloader) Start(ctx context.Context) error {
	for _, watch := range r.watches {
		go watch(ctx)
	}
	wait.UntilWithContext(ctx, func(context.Context) { r.poll() }, pollEvery)
	return nil
}

func (r *Reloader) poll() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.config.poll(r.publish)
	r.gates.poll(r.publish)
}

func (r *Reloader) publish() { r.current.Store(inject.New(r.config.value, r.gates.value)) }

type file[T inject.Config | inject.Gates] struct {
	name  string
	path  string
	parse func([]byte) (*T, error)

	value      *T
	onDisk     []byte
	unreadable bool
	// latest is the content that was last applied or rejected.
	latest []byte
	// announced are the digests of what the ConfigMap has held, the current one last.
	announced [][sha256.Size]byte
}

func (f *file[T]) load() (err error) {
	f.onDisk = []byte("{}")
	if f.path != "" {
		if f.onDisk, err = os.ReadFile(f.path); err != nil {
			return fmt.Errorf("cannot read %s: %w", f.name, err)
		}
	}
	if f.value, err = f.parse(f.onDisk); err != nil {
		return fmt.Errorf("%s is invalid: %w", f.path, err)
	}
	f.latest = f.onDisk
	metrics.ConfigValid.WithLabelValues(f.name).Set(1)
	metrics.Reloads.WithLabelValues(f.name, "applied")
	metrics.Reloads.WithLabelValues(f.name, "rejected")
	return nil
}

func (f *file[T]) poll(publish func()) {
	if f.path == "" {
		return
	}
	content, err := os.ReadFile(f.path)
	switch {
	case err != nil && !f.unreadable:
		f.latest = nil
		f.reject(err)
	case err == nil && (f.unreadable || !bytes.Equal(content, f.onDisk)):
		if f.onDisk = content; !f.superseded(content) {
			f.apply(content, publish)
		}
	}
	f.unreadable = err != nil
}

func (f *file[T]) apply(content []byte, publish func()) {
	if f.latest != nil && bytes.Equal(content, f.latest) {
		return
	}
	f.latest = content
	value, err := f.parse(content)
	if err != nil {
		f.reject(err)
		return
	}
	f.value = value
	publish()
	metrics.Reloads.WithLabelValues(f.name, "applied").Inc()
	metrics.ConfigValid.WithLabelValues(f.name).Set(1)
	slog.Info("configuration reloaded", "file", f.name)
}

func (f *file[T]) reject(err error) {
	metrics.Reloads.WithLabelValues(f.name, "rejected").Inc()
	metrics.ConfigValid.WithLabelValues(f.name).Set(0)
	slog.Error("configuration rejected; the last good one stays in use", "file", f.name, "error", err)
}
