package reload

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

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
