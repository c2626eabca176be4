// Package admission serves the mutating webhook over HTTPS. docs/reference/limits.md describes its limits.
package admission

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"net/http"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/internal/connlimit"
)

// The routes beside names.InjectPath.
const (
	// mirrorImagesPath rewrites the images of any Pod.
	mirrorImagesPath = "/mutate-mirror-images"
	// mirrorGitPath rewrites the URL of a Flux GitRepository.
	mirrorGitPath = "/mutate-mirror-git"
)

const (
	// maxBodySize holds an object and an old object at the API server's 3 MiB each, with room to spare.
	maxBodySize = 7 << 20
	// These are the default and the maximum of a webhook's timeoutSeconds.
	defaultWebhookTimeout = 10 * time.Second
	maxWebhookTimeout     = 30 * time.Second
)

// The limits on all requests in flight. The largest request must take at most two thirds of each.
// The grace period is long, because an ordinary burst reaches these limits while the API server is at its busiest.
var (
	bodyLimit = connlimit.Limit{Name: "bodies", Capacity: 11 << 20, FreeShare: 16 << 10, GracePeriod: 2 * time.Second}
	itemLimit = connlimit.Limit{Name: "items", Capacity: 80_000, FreeShare: 256, GracePeriod: 2 * time.Second}
)

// HandlerOptions are what a Handler depends on. All are required.
type HandlerOptions struct {
	// Injector returns the Injector for the current configuration. It is called once per admission.
	Injector        func() *inject.Injector
	Owners          Owners
	AgentRuntimes   AgentRuntimes
	ServiceAccounts ServiceAccounts
	// Log gets one line per admission.
	Log *slog.Logger
}

// Handler answers AdmissionReviews. It is safe for concurrent use.
type Handler struct {
	options HandlerOptions
	// bodies counts the bytes of the requests in flight, and items what those bytes decode to.
	bodies *connlimit.Budget
	items  *connlimit.Budget
	// controllers has a hash of each one that has sent a Pod while the AgentRuntimes were current.
	controllers *lru.Cache
}

const rememberedControllers = 4096

// NewHandler returns a Handler for all routes.
func NewHandler(options HandlerOptions) *Handler {
	initMetrics()
	return &Handler{
		options:     options,
		bodies:      connlimit.NewBudget(bodyLimit),
		items:       connlimit.NewBudget(itemLimit),
		controllers: lru.New(rememberedControllers),
	}
}

// admission is the state of one call. Each step fills in what it learns, and record reports it.
type admission struct {
	request      request
	podName      string
	result       inject.Result
	errorMessage string
	// panicValue and stack are set after a panic.
	panicValue string
	stack      string
}

// httpError answers a request whose UID is unknown, and which therefore cannot get an AdmissionReview back.
type httpError struct {
	status  int
	message string
}

var errBodyTooLarge = &httpError{status: http.StatusRequestEntityTooLarge, message: "the body is over 7 MiB"}

// ServeHTTP answers one call, and records it in the log and the metrics.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	call := &admission{}
	if err := h.serve(w, r, call); err != nil {
		if call.result.Outcome != outcomeError {
			call.result = inject.Result{Outcome: outcomeBadRequest}
		}
		call.errorMessage = err.message
		http.Error(w, err.message, err.status)
	}
	h.record(r.Context(), call, time.Since(start))
}

// serve sends an AdmissionReview, or returns the error to send instead.
func (h *Handler) serve(w http.ResponseWriter, r *http.Request, call *admission) *httpError {
	if err := validateRequest(w, r); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), admissionTimeout(r))
	defer cancel()
	conn := connlimit.FromContext(ctx)

	size := r.ContentLength
	if size < 0 {
		// A chunked body may be as large as any.
		size = maxBodySize
	}
	if !h.bodies.Acquire(ctx, conn, size) {
		call.result = overloadedResult
		return &httpError{status: http.StatusServiceUnavailable, message: overloadedResult.Reasons[0].String()}
	}
	defer h.bodies.Release(conn)

	buffer := getBuffer(int(size))
	defer bufferPool.Put(buffer)
	if _, err := buffer.ReadFrom(http.MaxBytesReader(w, r.Body, maxBodySize)); err != nil {
		return unreadableBody(err)
	}

	defer h.items.Release(conn)
	if err := h.decide(ctx, conn, r.URL.Path, buffer.Bytes(), call); err != nil {
		message := fmt.Sprintf("the body is not an AdmissionReview: %.200s", err)
		return &httpError{status: http.StatusBadRequest, message: message}
	}
	buffer.Reset()
	call.respond(w, buffer)
	return nil
}

// decide sets the call's result, and fails only for a body that is not an AdmissionReview.
// It may take a share of h.items, which the caller releases once the answer has been sent.
func (h *Handler) decide(ctx context.Context, conn *connlimit.Conn, path string, body []byte, call *admission) error {
	items := estimateItems(body)
	if reason, refused := items.refusal(); refused {
		return call.deny(body, inject.Result{Outcome: inject.Refused, Reasons: []notice.Notice{reason}})
	}
	if !h.items.Acquire(ctx, conn, items.total) {
		return call.deny(body, overloadedResult)
	}
	conn.MarkBusy()
	return h.mutate(ctx, path, body, call)
}

// validateRequest checks what can be checked without reading the body.
func validateRequest(w http.ResponseWriter, r *http.Request) *httpError {
	path := r.URL.Path
	if path != names.InjectPath && path != mirrorImagesPath && path != mirrorGitPath {
		return &httpError{status: http.StatusNotFound, message: "the webhook is at " + names.InjectPath}
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return &httpError{status: http.StatusMethodNotAllowed, message: "use POST"}
	}
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // An unreadable type matches nothing.
	if mediaType != contentTypeJSON {
		return &httpError{status: http.StatusUnsupportedMediaType, message: "use Content-Type: application/json"}
	}
	if r.ContentLength > maxBodySize {
		return errBodyTooLarge
	}
	return nil
}

// admissionTimeout is 70% of the timeout that the API server sends along, so that
// our own error reaches the user instead of a bare "deadline exceeded".
func admissionTimeout(r *http.Request) time.Duration {
	timeout, err := time.ParseDuration(r.URL.Query().Get("timeout"))
	if err != nil || timeout <= 0 {
		timeout = defaultWebhookTimeout
	}
	return min(timeout, maxWebhookTimeout) * 7 / 10
}

func unreadableBody(err error) *httpError {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return errBodyTooLarge
	}
	return &httpError{status: http.StatusBadRequest, message: "cannot read the body: " + err.Error()}
}

// bufferPool holds buffers that each served for a request's body and then for its answer.
// It saves about 7% of the CPU of a 38 KB Pod.
var bufferPool sync.Pool

// getBuffer returns an empty buffer for a body of that size. It is never much
// larger, or a client could stall in a tiny body while it held a large buffer.
func getBuffer(size int) *bytes.Buffer {
	const spare = 8 << 10
	buffer, ok := bufferPool.Get().(*bytes.Buffer)
	if !ok || buffer.Cap() < size+bytes.MinRead || buffer.Cap() > size+2*spare {
		return bytes.NewBuffer(make([]byte, 0, size+spare))
	}
	buffer.Reset()
	return buffer
}
