package admission

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

// responseReview is the part of an AdmissionReview that we write.
type responseReview struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Response   response `json:"response"`
}

type response struct {
	UID       string                `json:"uid"`
	Allowed   bool                  `json:"allowed"`
	Status    *status               `json:"status,omitzero"`
	PatchType admissionv1.PatchType `json:"patchType,omitzero"`
	Patch     []byte                `json:"patch,omitzero"`
	Warnings  []string              `json:"warnings,omitzero"`
}

type status struct {
	Code    int                 `json:"code"`
	Reason  metav1.StatusReason `json:"reason"`
	Message string              `json:"message"`
}

// respond sends the result as an AdmissionReview.
func (a *admission) respond(w http.ResponseWriter) {
	if a.request.UID == "" {
		// Only a panic on a body that is not an AdmissionReview leads here.
		a.sendHTTPError(w, http.StatusInternalServerError)
		return
	}
	resp := newResponse(a.request.UID, a.result)
	if resp.Status != nil {
		a.errorMessage = resp.Status.Message
	}
	if err := writeResponse(w, resp); err != nil {
		a.errorMessage = "cannot send the answer: " + err.Error()
	}
}

// denyUndecoded sends a denial without decoding the object.
func (a *admission) denyUndecoded(w http.ResponseWriter, body []byte, denial inject.Result) {
	req, err := decodeRequest(body)
	a.request = req
	if err != nil {
		a.rejectBadRequest(w, notAReview(err))
		return
	}
	a.result = denial
	a.respond(w)
}

// rejectBadRequest sends an HTTP error for a call that is not an AdmissionReview.
func (a *admission) rejectBadRequest(w http.ResponseWriter, httpErr *httpError) {
	a.result = inject.Result{Outcome: outcomeBadRequest}
	a.errorMessage = httpErr.message
	if httpErr.status == http.StatusMethodNotAllowed {
		w.Header().Set("Allow", http.MethodPost)
	}
	http.Error(w, httpErr.message, httpErr.status)
}

// rejectOverloaded sends an HTTP error, because a denial needs the UID from the unread body.
func (a *admission) rejectOverloaded(w http.ResponseWriter) {
	a.result = overloadedResult
	a.sendHTTPError(w, http.StatusServiceUnavailable)
}

func (a *admission) sendHTTPError(w http.ResponseWriter, statusCode int) {
	a.errorMessage = a.result.Reasons[0].String()
	http.Error(w, a.errorMessage, statusCode)
}

func newResponse(uid string, result inject.Result) response {
	switch result.Outcome {
	case inject.Refused:
		return newDenial(uid, http.StatusForbidden, metav1.StatusReasonForbidden, result.Reasons)
	case outcomeError:
		// An HTTP error would let failurePolicy Ignore admit the Pod without sidecars.
		return newDenial(uid, http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, result.Reasons)
	}
	resp := response{UID: uid, Allowed: true, Patch: result.Patch, Warnings: noticeStrings(result.Warnings)}
	if resp.Patch != nil {
		resp.PatchType = admissionv1.PatchTypeJSONPatch
	}
	return resp
}

func newDenial(uid string, code int, reason metav1.StatusReason, notices []notice.Notice) response {
	message := strings.Join(noticeStrings(notices), "; ")
	return response{UID: uid, Status: &status{Code: code, Reason: reason, Message: message}}
}

// noticeStrings returns nil for no notices, which keeps the field out of the response.
func noticeStrings(notices []notice.Notice) []string {
	var messages []string
	for _, notice := range notices {
		messages = append(messages, notice.String())
	}
	return messages
}

func writeResponse(w http.ResponseWriter, resp response) error {
	body := getOutputBuffer()
	defer putOutputBuffer(body)

	document := &responseReview{APIVersion: reviewAPIVersion, Kind: reviewKind, Response: resp}
	if err := json.MarshalWrite(body, document, jsontext.AllowInvalidUTF8(true)); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return err
	}
	w.Header().Set("Content-Type", contentTypeJSON)
	w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	_, err := w.Write(body.Bytes())
	return err
}
