package admission

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// mutate decodes the body as its route needs, and sets the call's request and result.
// It fails only for a body that is not an AdmissionReview. A panic becomes a result.
func (h *Handler) mutate(ctx context.Context, path string, body []byte, call *admission) error {
	defer call.recoverPanic(body)

	call.result = unhandledRequestResult
	if path == mirrorGitPath {
		return h.mirrorGitRepository(body, call)
	}

	req, pod, err := decodePodReview(body)
	call.request = req
	if err != nil || pod == nil {
		return err
	}
	call.podName = pod.Name()
	if path == mirrorImagesPath {
		call.result = h.options.Injector().Mirror(pod, req.Namespace)
		return nil
	}
	call.result = h.injectPod(ctx, pod, call)
	return nil
}

func (h *Handler) mirrorGitRepository(body []byte, call *admission) error {
	req, repository, err := decodeGitReview(body)
	call.request = req
	if err != nil || repository == nil {
		return err
	}
	call.result, err = h.options.Injector().MirrorGit(repository, req.Namespace)
	return err
}

// injectPod gives the engine the Pod, and what the cluster knows about it.
func (h *Handler) injectPod(ctx context.Context, pod *patch.Pod, call *admission) inject.Result {
	injector := h.options.Injector()
	namespace := call.request.Namespace
	deadline := call.deadline
	dryRun := call.request.DryRun

	// A Pod that is skipped must not wait for the cluster, or fail with it.
	if reason, skip := injector.Skips(pod, namespace); skip {
		return inject.Result{Outcome: inject.Skipped, Reasons: []notice.Notice{reason}}
	}
	if !h.options.AgentRuntimes.HasSynced() {
		return errorResult(codeStarting, "this replica has not read the AgentRuntimes yet",
			"retry; if it keeps happening, check the webhook's RBAC")
	}
	if h.options.CheckRuntimeLimits != nil {
		if err := h.options.CheckRuntimeLimits(namespace); err != nil {
			return errorResult(codeRuntimesOverLimit, err.Error(),
				"delete the AgentRuntimes that are not needed, shorten their fields, and retry in a minute")
		}
	}

	workload, err := owner.Follow(&pod.Metadata.ObjectMeta, func(reference metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
		return h.options.Owners.ControllerOf(ctx, deadline, namespace, reference)
	})
	if err != nil {
		return errorResult(codeOwnerUnreadable, err.Error(),
			"retry, as controllers do; if it keeps happening, check the webhook's RBAC and its route to the API server")
	}

	var accountErr error
	result := injector.Inject(inject.Request{
		Pod:       pod,
		Namespace: namespace,
		Workload:  workload,
		Runtimes: func(target owner.Link) []*v1alpha1.AgentRuntime {
			return h.options.AgentRuntimes.Targeting(namespace, target)
		},
		// The engine asks only for a workload that has a controller, whose name the account takes.
		LookUpAccount: func(string) inject.AccountState {
			state, err := h.options.ServiceAccounts.Ensure(ctx, deadline, namespace, *workload.Controller, dryRun)
			accountErr = err
			return state
		},
	})
	if accountErr != nil {
		return errorResult(codeAccountFailed, accountErr.Error(),
			"retry, as controllers do; if it keeps happening, check the webhook's RBAC and the namespace's quota")
	}
	return result
}
