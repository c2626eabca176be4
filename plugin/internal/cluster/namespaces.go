package cluster

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// readNamespaces reads the one with that name, or all if it is empty. It fails only if that one is known not to exist.
func (r *reader) readNamespaces(name string) error {
	if name == "" {
		forEach(r, new(corev1.NamespaceList), clusterWide(SourceNamespaces), r.addNamespace)
		return nil
	}
	r.OnlyNamespace = name
	// A namespace's own roles may get it, though they may not list it.
	namespace, err := r.clientset.CoreV1().Namespaces().Get(r.ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("there is no namespace %q; see kubectl get namespaces", name)
	case err != nil:
		r.Unread[SourceNamespaces] = err
	default:
		r.addNamespace(namespace)
	}
	return nil
}

func (s *Snapshot) addNamespace(namespace *corev1.Namespace) {
	if namespace.DeletionTimestamp == nil {
		s.Namespaces[namespace.Name] = namespace.Labels
		s.NamespaceObjects = append(s.NamespaceObjects, manifests.FromTyped(namespace, corev1.SchemeGroupVersion.WithKind("Namespace")))
		return
	}
	var messages []string
	for _, condition := range namespace.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			messages = append(messages, condition.Message)
		}
	}
	s.Terminating[namespace.Name] = messages
}

// HeldInTerminating returns the sorted names of the namespaces that cannot be deleted
// because a conversion webhook or an aggregated API fails.
func (s *Snapshot) HeldInTerminating(w *Webhook) []string {
	var held []string
	for name, messages := range s.Terminating {
		if slices.ContainsFunc(messages, w.IsBlamedIn) {
			held = append(held, name)
		}
	}
	slices.Sort(held)
	return held
}
