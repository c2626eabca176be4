package admission

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// The outcomes that the server adds to the engine's.
const (
	// outcomeError is a failure of the webhook, not of the Pod. A retry may succeed.
	outcomeError inject.Outcome = "error"
	// outcomeBadRequest is a call that was not an AdmissionReview.
	outcomeBadRequest inject.Outcome = "bad-request"
)

// overloadedResult is for a request that found no room in a budget in time.
var overloadedResult = errorResult(codes.Overloaded, "too many large Pods arrived at once", "retry")

func errorResult(code codes.Code, cause, fix string) inject.Result {
	return inject.Result{Outcome: outcomeError, Reasons: []notice.Notice{{Code: code, Cause: cause, Fix: fix}}}
}

// Owners finds the controller of a ReplicaSet, a Job or a Pod.
type Owners interface {
	ControllerOf(
		ctx context.Context, namespace string, reference metav1.OwnerReference,
	) (controller *metav1.OwnerReference, found bool, err error)
}

// AgentRuntimes finds AgentRuntimes by their target.
type AgentRuntimes interface {
	HasSynced() bool
	IsCurrent() bool
	// CheckLimits fails for a namespace in which Targeting may miss an AgentRuntime.
	CheckLimits(namespace string) error
	Targeting(namespace string, target owner.Link) []*v1alpha1.AgentRuntime
}

// ServiceAccounts creates the ServiceAccounts of workloads.
type ServiceAccounts interface {
	Ensure(
		ctx context.Context, namespace string, workload metav1.OwnerReference, dryRun bool,
	) (inject.AccountState, error)
}

// mutate decodes the body as its route needs, and sets the call's request and result.
// It fails only for a body that is not an AdmissionReview.
func (h *Handler) mutate(ctx context.Context, path string, body []byte, call *admission) (err error) {
	// After a panic net/http would close the connection, and failurePolicy Ignore would then admit the Pod.
	defer func() {
		if value := recover(); value != nil {
			call.panicValue = fmt.Sprint(value)
			call.stack = string(debug.Stack())
			err = call.deny(body, errorResult(codes.InternalError, "the webhook failed on this request, which is a bug",
				"report it, with the stack from the webhook's log"))
		}
	}()

	// An object or operation that the route is not for is admitted unchanged.
	call.result = inject.Result{Outcome: inject.Skipped, Reasons: []notice.Notice{{Code: codes.NotAPodCreate}}}
	if path == mirrorGitPath {
		return h.mutateGitRepository(body, call)
	}
	return h.mutatePod(ctx, path, body, call)
}

func (h *Handler) mutateGitRepository(body []byte, call *admission) error {
	req, repository, err := decodeReview[jsontext.Value](body)
	call.request = req
	if err != nil || !req.writesGitRepository() {
		return err
	}
	call.result, err = h.options.Injector().MirrorGit(repository, req.Namespace)
	return err
}

func (h *Handler) mutatePod(ctx context.Context, path string, body []byte, call *admission) error {
	req, pod, err := decodePodReview(body)
	call.request = req
	if err != nil || !req.createsPod() {
		return err
	}
	call.podName = pod.Name()
	if path == mirrorImagesPath {
		call.result = h.options.Injector().Mirror(pod, req.Namespace)
		return nil
	}
	call.result = h.injectPod(ctx, pod, req.Namespace, req.DryRun)
	return nil
}

// injectPod gives the engine the Pod, and what the cluster knows about it.
func (h *Handler) injectPod(ctx context.Context, pod *patch.Pod, namespace string, dryRun bool) inject.Result {
	injector := h.options.Injector()

	// A Pod that is skipped must not wait for the cluster, or fail with it.
	if reason, skip := injector.Skips(pod, namespace); skip {
		return inject.Result{Outcome: inject.Skipped, Reasons: []notice.Notice{reason}}
	}
	if !h.options.AgentRuntimes.HasSynced() {
		return errorResult(codes.Starting, "this replica has not read the AgentRuntimes yet",
			"retry; if it keeps happening, check the webhook's RBAC")
	}
	if !h.knowsRulesOf(ctx, pod, namespace) {
		return errorResult(codes.RuntimesUnknown, "this replica has lost its watch on the AgentRuntimes, so it may not know the Pod's rules",
			"retry, as controllers do; if it keeps happening, run helm kagenti doctor")
	}
	if err := h.options.AgentRuntimes.CheckLimits(namespace); err != nil {
		return errorResult(codes.RuntimesOverLimit, err.Error(),
			"delete the AgentRuntimes that are not needed, shorten their fields, and retry in a minute")
	}

	readController := func(reference metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
		return h.options.Owners.ControllerOf(ctx, namespace, reference)
	}
	workload, err := owner.Follow(&pod.Metadata.ObjectMeta, readController)
	if err != nil {
		return errorResult(codes.OwnerUnreadable, err.Error(),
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
			state, err := h.options.ServiceAccounts.Ensure(ctx, namespace, *workload.Controller, dryRun)
			accountErr = err
			return state
		},
	})
	if accountErr != nil {
		return errorResult(codes.AccountFailed, accountErr.Error(),
			"retry, as controllers do; if it keeps happening, check the webhook's RBAC and the namespace's quota")
	}
	return result
}

// A Pod waits up to relistTimeout for the AgentRuntimes, which are listed again every few minutes.
const (
	relistTimeout  = 2 * time.Second
	relistInterval = 20 * time.Millisecond
)

// knowsRulesOf is true while the AgentRuntimes are current. Otherwise it is true only if the Pod's controller sent
// a Pod of the same revision at such a time, so that this one gets rules no older than those of its running siblings.
func (h *Handler) knowsRulesOf(ctx context.Context, pod *patch.Pod, namespace string) bool {
	isCurrent := func(context.Context) (bool, error) { return h.options.AgentRuntimes.IsCurrent(), nil }
	isCurrentSoon := func() bool {
		return h.options.AgentRuntimes.IsCurrent() || wait.PollUntilContextTimeout(ctx, relistInterval, relistTimeout, false, isCurrent) == nil
	}
	controller := metav1.GetControllerOfNoCopy(&pod.Metadata.ObjectMeta)
	if controller == nil {
		return isCurrentSoon()
	}

	revision := pod.Metadata.Labels[appsv1.ControllerRevisionHashLabelKey]
	key := sha256.Sum256([]byte(namespace + "/" + controller.Name + "/" + string(controller.UID) + "/" + revision))
	if _, wasSeen := h.controllers.Get(key); wasSeen {
		return true
	}
	if !isCurrentSoon() {
		return false
	}
	h.controllers.Add(key, nil)
	return true
}
