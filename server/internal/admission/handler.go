// Package admission serves the mutating webhook over HTTPS.
package admission

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

// The routes.
const (
	// Path injects agent and tool Pods.
	Path = "/mutate-workloads-authbridge"
	// mirrorPath rewrites the images of any Pod, and gitPath the URL of a Flux GitRepository.
	mirrorPath = "/mutate-mirror-images"
	gitPath    = "/mutate-mirror-git"
)

// Owners finds the controller of a Pod's ReplicaSet or Job, giving up at the deadline.
type Owners interface {
	ControllerOf(ctx context.Context, deadline time.Time, namespace string, owner metav1.OwnerReference) (controller *metav1.OwnerReference, found bool, err error)
}

// Runtimes finds AgentRuntimes.
type Runtimes interface {
	Synced() bool
	Targeting(namespace string, target inject.Link) []*v1alpha1.AgentRuntime
}

// Accounts makes the ServiceAccounts of workloads, giving up at the deadline.
type Accounts interface {
	Ensure(ctx context.Context, deadline time.Time, namespace string, owner metav1.OwnerReference, dryRun bool) (inject.AccountState, error)
}

// Results beside the engine's outcomes.
const (
	// failed is our own trouble, which a retry may cure.
	failed inject.Outcome = "error"
	// badRequest is a call that was not an AdmissionReview.
	badRequest inject.Outcome = "bad-request"
)

const (
	codeNotAPodCreate   inject.Code = "not-a-pod-create"
	codeOwnerUnreadable inject.Code = "owner-unreadable"
	codeAccountFailed   inject.Code = "service-account-failed"
	codeUnknownCaller   inject.Code = "unknown-caller"
	codeStarting        inject.Code = "starting"
	codeOverloaded      inject.Code = "overloaded"
)

const (
	// usualPatch holds all the sidecars.
	usualPatch = 16 << 10
	// smallBody is far above an ordinary Pod. Such requests never queue behind large ones.
	smallBody = 128 << 10
	// largeBodyBudget bounds the bytes of large requests in memory at once.
	largeBodyBudget = 8 << 20
)

// Handler answers AdmissionReviews.
type Handler struct {
	injector    func() *inject.Injector
	owners      Owners
	runtimes    Runtimes
	accounts    Accounts
	log         *slog.Logger
	largeBodies *semaphore.Weighted
}

// NewHandler returns a Handler that asks for the current Injector on each request.
func NewHandler(injector func() *inject.Injector, owners Owners, runtimes Runtimes, accounts Accounts, log *slog.Logger) *Handler {
	// A counter that appears with its first event would hide that event from rate().
	for _, outcome := range []inject.Outcome{inject.Injected, inject.Unchanged} {
		metrics.Admissions.WithLabelValues(string(outcome), "")
	}
	for _, code := range []inject.Code{codeOwnerUnreadable, codeAccountFailed, codeStarting, codeOverloaded} {
		metrics.Admissions.WithLabelValues(string(failed), string(code))
	}
	return &Handler{injector: injector, owners: owners, runtimes: runtimes, accounts: accounts, log: log, largeBodies: semaphore.NewWeighted(largeBodyBudget)}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	entry := logEntry{start: time.Now()}
	defer h.record(r.Context(), &entry)
	scratch := buffers.Get().(*bytes.Buffer)
	defer recycle(scratch)
	scratch.Grow(usualPatch)
	entry.patchBuffer = scratch.AvailableBuffer()
	reject := func(outcome inject.Outcome, problem *httpError) {
		if entry.result.Outcome, entry.problem = outcome, problem.message; outcome == badRequest {
			entry.result.Reasons = nil
		}
		if problem.status == http.StatusMethodNotAllowed {
			w.Header().Set("Allow", http.MethodPost)
		}
		http.Error(w, problem.message, problem.status)
	}
	if problem := checkEnvelope(r); problem != nil {
		reject(badRequest, problem)
		return
	}

	deadline := entry.start.Add(patience(r))
	if size := r.ContentLength; size < 0 || size > smallBody {
		if size < 0 {
			size = maxBody
		}
		ctx, cancel := context.WithDeadline(r.Context(), deadline)
		defer cancel()
		if h.largeBodies.Acquire(ctx, size) != nil {
			entry.result = failure(codeOverloaded, "too many large Pods arrived at once", "retry")
			reject(failed, &httpError{http.StatusServiceUnavailable, entry.result.Reasons[0].String()})
			return
		}
		defer h.largeBodies.Release(size)
	}

	if problem := withBody(w, r, func(body []byte) error { return h.decide(r, deadline, body, &entry) }); problem != nil {
		reject(badRequest, problem)
		return
	}
	answer := respond(entry.request.UID, entry.result)
	if answer.Status != nil {
		entry.problem = answer.Status.Message
	}
	if err := writeResponse(w, answer); err != nil {
		entry.problem = "cannot send the answer: " + err.Error()
	}
}

// decide fills in the entry, and fails on a body that is not a review. What the route is not for passes unchanged.
func (h *Handler) decide(r *http.Request, deadline time.Time, body []byte, entry *logEntry) (err error) {
	entry.result = inject.Result{Outcome: inject.Skipped, Reasons: notOurs}
	if r.URL.Path == gitPath {
		var repository []byte
		if entry.request, repository, err = decodeGitReview(body); repository != nil {
			entry.result, err = h.injector().MirrorGit(repository, entry.request.Namespace)
		}
		return err
	}
	var pod *inject.Pod
	switch entry.request, pod, err = decodePodReview(body); {
	case pod == nil:
	case r.URL.Path == mirrorPath:
		entry.pod, entry.result = pod.Name(), h.injector().Mirror(pod, entry.request.Namespace)
	default:
		entry.pod, entry.result = pod.Name(), h.admit(r.Context(), deadline, &entry.request, pod, entry.patchBuffer)
	}
	return err
}

var notOurs = []inject.Notice{{Code: codeNotAPodCreate}}

// patience is most of the timeout that the API server sends along, so that our
// own error reaches the user instead of a bare "deadline exceeded".
func patience(r *http.Request) time.Duration {
	timeout, err := time.ParseDuration(strings.TrimPrefix(r.URL.RawQuery, "timeout="))
	if err != nil || timeout <= 0 {
		timeout = 10 * time.Second
	}
	return min(timeout, 30*time.Second) * 7 / 10
}

func (h *Handler) admit(ctx context.Context, deadline time.Time, req *request, pod *inject.Pod, buffer []byte) inject.Result {
	injector := h.injector()
	if reason, skip := injector.Skips(pod, req.Namespace); skip {
		return inject.Result{Outcome: inject.Skipped, Reasons: []inject.Notice{reason}}
	}
	if !h.runtimes.Synced() {
		return failure(codeStarting, "this replica has not read the AgentRuntimes yet", "retry; if it lasts, check the webhook's RBAC")
	}
	workload, err := pod.Workload(func(owner metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
		return h.owners.ControllerOf(ctx, deadline, req.Namespace, owner)
	})
	if err != nil {
		return failure(codeOwnerUnreadable, err.Error(), "retry, as controllers do; if it lasts, check the webhook's RBAC and its route to the API server")
	}
	question := inject.Request{
		Pod: pod, Namespace: req.Namespace, Workload: workload, Buffer: buffer,
		Runtimes: func(target inject.Link) []*v1alpha1.AgentRuntime { return h.runtimes.Targeting(req.Namespace, target) },
	}
	// The engine goes first, so that no account is made for a Pod that it refuses.
	result := injector.Inject(question)
	if result.ServiceAccount == "" {
		return result
	}
	question.Account, err = h.accounts.Ensure(ctx, deadline, req.Namespace, *workload.Controller, req.DryRun)
	switch {
	case err != nil:
		return failure(codeAccountFailed, err.Error(), "retry, as controllers do; if it lasts, check the webhook's RBAC and the namespace's quota")
	case question.Account != inject.AccountReady:
		return injector.Inject(question)
	}
	return result
}

func failure(code inject.Code, cause, fix string) inject.Result {
	return inject.Result{Outcome: failed, Reasons: []inject.Notice{{Code: code, Cause: cause, Fix: fix}}}
}

// respond denies on our own trouble too. An HTTP error would let failurePolicy
// Ignore admit the Pod without sidecars.
func respond(uid string, result inject.Result) response {
	switch result.Outcome {
	case inject.Refused:
		return response{UID: uid, Status: &status{http.StatusForbidden, metav1.StatusReasonForbidden, strings.Join(texts(result.Reasons), "; ")}}
	case failed:
		return response{UID: uid, Status: &status{http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, result.Reasons[0].String()}}
	}
	answer := response{UID: uid, Allowed: true, Patch: result.Patch, Warnings: texts(result.Warnings)}
	if answer.Patch != nil {
		answer.PatchType = "JSONPatch"
	}
	return answer
}

func texts(notices []inject.Notice) (lines []string) {
	for _, notice := range notices {
		lines = append(lines, notice.String())
	}
	return lines
}
