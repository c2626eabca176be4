package watchcache

import (
	"sync/atomic"

	"k8s.io/client-go/tools/cache"
)

// notifyingStore is the reflector's store. It reports each write, and records the first full list.
type notifyingStore struct {
	cache.Indexer
	synced   atomic.Bool
	onChange func()
}

func (s *notifyingStore) Add(object any) error {
	defer s.notify()
	return s.Indexer.Add(object)
}

func (s *notifyingStore) Update(object any) error {
	defer s.notify()
	return s.Indexer.Update(object)
}

func (s *notifyingStore) Delete(object any) error {
	defer s.notify()
	return s.Indexer.Delete(object)
}

func (s *notifyingStore) Replace(objects []any, resourceVersion string) error {
	defer s.notify()
	err := s.Indexer.Replace(objects, resourceVersion)
	s.synced.Store(true)
	return err
}

func (s *notifyingStore) notify() {
	if s.onChange != nil {
		s.onChange()
	}
}
