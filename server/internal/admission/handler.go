// Package admission serves the mutating webhook over HTTPS.
package admission

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// The routes.
const (
	// InjectPath injects agent and tool Pods.
	InjectPath = "/mutate-workloads-authbridge"
	// mirrorImagesPath rewrites the images of any Pod.
	mirrorImagesPath = "/mutate-mirror-images"
	// mirrorGitPath rewrites the URL of a Flux GitRepository.
	mirrorGitPath = "/mutate-mirror-git"
)

// Owners finds the controller of a Pod's ReplicaSet or Job, giving up at the deadline.
type Owners interface {
	ControllerOf(
		ctx context.Context, deadline time.Time, namespace string, owner metav1.OwnerReference,
	) (controller *metav1.OwnerReference, found bool, err error)
}

// AgentRuntimes finds AgentRuntimes by their target.
type AgentRuntimes interface {
	HasSynced() bool
	Targeting(namespace string, target owner.Link) []*v1alpha1.AgentRuntime
}

// ServiceAccounts creates the ServiceAccounts of workloads, giving up at the deadline.
type ServiceAccounts interface {
	Ensure(
		ctx context.Context, deadline time.Time, namespace string, workload metav1.OwnerReference, dryRun bool,
	) (inject.AccountState, error)
}

// HandlerOptions are what a Handler depends on. All but CheckRuntimeLimits are required.
type HandlerOptions struct {
	// Injector returns the Injector for the current configuration. It is called once per admission.
	Injector        func() *inject.Injector
	Owners          Owners
	AgentRuntimes   AgentRuntimes
	ServiceAccounts ServiceAccounts
	// CheckRuntimeLimits fails for a namespace of which AgentRuntimes holds only a part.
	CheckRuntimeLimits func(namespace string) error
	// Log gets one line per admission.
	Log *slog.Logger
}

// Handler answers AdmissionReviews. It is safe for concurrent use.
type Handler struct {
	options HandlerOptions
	// mediumBodies and largeBodies count the bytes of the requests in flight.
	mediumBodies *budget
	largeBodies  *budget
	// items counts what those bytes decode to.
	items *budget
}

// NewHandler returns a Handler for all routes.
func NewHandler(options HandlerOptions) *Handler {
	initMetrics()
	return &Handler{
		options:      options,
		mediumBodies: newBudget(limitBodies, mediumBodyBudget, memoryGracePeriod),
		largeBodies:  newBudget(limitBodies, largeBodyBudget, memoryGracePeriod),
		items:        newBudget(limitItems, itemBudget, memoryGracePeriod),
	}
}

// admission is the state of one call. Each step fills in what it learns, and record reports it.
type admission struct {
	conn  *connection
	start time.Time
	// deadline is when to stop waiting, for memory or for the API server.
	deadline time.Time
	// patchBuffer is pooled memory for the patch, valid until the response is written.
	patchBuffer []byte

	request      request
	podName      string
	result       inject.Result
	errorMessage string
	// panicValue and stack are set after a panic.
	panicValue string
	stack      string
}

// ServeHTTP answers one call, and records it in the log and the metrics.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := admission{conn: connectionOf(r.Context()), start: time.Now()}
	defer h.record(r.Context(), &call)

	if httpErr := validateRequest(r); httpErr != nil {
		call.rejectBadRequest(w, httpErr)
		return
	}
	call.deadline = call.start.Add(admissionTimeout(r))

	bodies, size := h.budgetFor(r)
	if bodies != nil {
		if !bodies.acquire(r.Context(), call.deadline, call.conn, size) {
			call.rejectOverloaded(w)
			return
		}
		defer bodies.release(call.conn)
	}

	body, httpErr := readBody(w, r)
	if httpErr != nil {
		call.rejectBadRequest(w, httpErr)
		return
	}
	defer putBodyBuffer(body)
	h.answer(w, r, *body, &call)
}

// budgetFor returns the budget that a request's body counts against, and its share. A small body has no budget.
func (h *Handler) budgetFor(r *http.Request) (bodies *budget, size int64) {
	switch {
	case r.ContentLength < 0:
		// A body of unknown length may be as large as any.
		return h.largeBodies, maxBodySize
	case r.ContentLength <= smallBodySize:
		return nil, 0
	case r.ContentLength <= mediumBodySize:
		return h.mediumBodies, bodyBufferSize(r.ContentLength)
	default:
		return h.largeBodies, bodyBufferSize(r.ContentLength)
	}
}

// answer decides on a complete body, and sends the response. The body is pooled, so the call must keep none of it.
func (h *Handler) answer(w http.ResponseWriter, r *http.Request, body []byte, call *admission) {
	call.conn.deciding.Store(true)
	defer call.conn.deciding.Store(false)

	items := estimateItems(body)
	if reason, refused := items.refusal(); refused {
		call.denyUndecoded(w, body, inject.Result{Outcome: inject.Refused, Reasons: []notice.Notice{reason}})
		return
	}
	if items.total > fewItems {
		if !h.items.acquire(r.Context(), call.deadline, call.conn, int64(items.total)) {
			call.denyUndecoded(w, body, overloadedResult)
			return
		}
		defer h.items.release(call.conn)
	}

	patchBuffer := getOutputBuffer()
	defer putOutputBuffer(patchBuffer)
	patchBuffer.Grow(typicalPatchSize)
	call.patchBuffer = patchBuffer.AvailableBuffer()

	if err := h.mutate(r.Context(), r.URL.Path, body, call); err != nil {
		call.rejectBadRequest(w, notAReview(err))
		return
	}
	call.respond(w)
}
