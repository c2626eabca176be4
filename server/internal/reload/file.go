package reload

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/kagenti/kagenti-webhook/server/inject"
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
type file[T inject.Config | inject.Gates] struct {
	// name is the file's key in its ConfigMap, and its name in logs and metrics.
	name  string
	path  string
	parse func([]byte) (*T, error)
	// onApply is called after value has changed.
	onApply func()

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

// load reads the file for the first time.
func (f *file[T]) load() error {
	content := []byte("{}")
	if f.path != "" {
		var err error
		content, err = os.ReadFile(f.path)
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", f.name, err)
		}
	}
	value, err := f.parse(content)
	if err != nil {
		return fmt.Errorf("%s is invalid: %w", f.path, err)
	}

	f.value = value
	f.onDisk = content
	f.lastAttempt = content
	metrics.ConfigValid.WithLabelValues(f.name).Set(1)
	metrics.InitCounter(metrics.Reloads, f.name, resultApplied)
	metrics.InitCounter(metrics.Reloads, f.name, resultRejected)
	return nil
}

// poll applies the content on disk if it has changed.
func (f *file[T]) poll() {
	if f.path == "" {
		return
	}
	content, err := os.ReadFile(f.path)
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
