package admission

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

const (
	reviewAPIVersion = "admission.k8s.io/v1"
	reviewKind       = "AdmissionReview"
	contentTypeJSON  = "application/json"
	// maxUIDLength is far above the 36 characters of the API server's UIDs.
	maxUIDLength = 256
)

// decodeOptions skip checks that would be wasted on a body that the API server's own encoder wrote.
var decodeOptions = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// review is the part of an AdmissionReview that we read. With admissionv1's
// type, the object would be scanned and copied before it is decoded.
type review[Object any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Request    struct {
		request
		Object Object `json:"object"`
	} `json:"request"`
}

// request is the part of an AdmissionRequest that we read, without its object.
type request struct {
	UID         string                  `json:"uid"`
	Kind        metav1.GroupVersionKind `json:"kind"`
	SubResource string                  `json:"subResource"`
	Operation   admissionv1.Operation   `json:"operation"`
	Namespace   string                  `json:"namespace"`
	DryRun      bool                    `json:"dryRun"`
}

func (r *request) createsPod() bool {
	isPod := r.Kind == metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}
	return isPod && r.Operation == admissionv1.Create && r.SubResource == ""
}

func (r *request) writesGitRepository() bool {
	isGitRepository := r.Kind.Group == "source.toolkit.fluxcd.io" && r.Kind.Kind == "GitRepository"
	isWrite := r.Operation == admissionv1.Create || r.Operation == admissionv1.Update
	return isGitRepository && isWrite && r.SubResource == ""
}

// decodeReview returns a review's request and object. With an error, it still returns what it read, for the log.
func decodeReview[Object any](body []byte) (request, Object, error) {
	var decoded review[Object]
	err := json.Unmarshal(body, &decoded, decodeOptions)
	if err == nil {
		err = decoded.validate()
	}
	return decoded.Request.request, decoded.Request.Object, err
}

func (r *review[Object]) validate() error {
	if r.APIVersion != reviewAPIVersion || r.Kind != reviewKind {
		return errors.New("expected apiVersion " + reviewAPIVersion + " and kind " + reviewKind)
	}
	if r.Request.UID == "" {
		return errors.New("request.uid is missing")
	}
	if len(r.Request.UID) > maxUIDLength {
		return fmt.Errorf("request.uid is over %d bytes", maxUIDLength)
	}
	return nil
}

// decodeRequest reads a review without its object.
func decodeRequest(body []byte) (request, error) {
	req, _, err := decodeReview[struct{}](body)
	return req, err
}

// decodePodReview is decodeReview for a Pod. The Pod may be nil unless the request creates one.
func decodePodReview(body []byte) (request, *patch.Pod, error) {
	req, pod, podErr := decodeReview[*patch.Pod](body)
	if podErr != nil {
		// An object of another kind need not have a Pod's shape.
		req, err := decodeRequest(body)
		if err != nil || req.createsPod() {
			return req, nil, podErr
		}
		return req, nil, nil
	}
	if pod == nil && req.createsPod() {
		return req, nil, errors.New("request.object is missing")
	}
	return req, pod, nil
}

// deny sets the call's result, and reads only what the answer needs from the body.
func (a *admission) deny(body []byte, denial inject.Result) error {
	req, err := decodeRequest(body)
	a.request = req
	a.result = denial
	return err
}

// respond sends the call's result as an AdmissionReview, which it encodes in the empty buffer.
func (a *admission) respond(w http.ResponseWriter, buffer *bytes.Buffer) {
	response := newResponse(a.result)
	response.UID = types.UID(a.request.UID)
	if response.Result != nil {
		a.errorMessage = response.Result.Message
	}
	answer := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: reviewAPIVersion, Kind: reviewKind},
		Response: response,
	}
	_ = stdjson.NewEncoder(buffer).Encode(answer) // These types always encode.
	w.Header().Set("Content-Type", contentTypeJSON)
	w.Header().Set("Content-Length", strconv.Itoa(buffer.Len()))
	if _, err := w.Write(buffer.Bytes()); err != nil {
		a.errorMessage = "cannot send the answer: " + err.Error()
	}
}

func newResponse(result inject.Result) *admissionv1.AdmissionResponse {
	switch result.Outcome {
	case inject.Refused:
		return newDenial(http.StatusForbidden, metav1.StatusReasonForbidden, result.Reasons)
	case outcomeError:
		// An HTTP error would let failurePolicy Ignore admit the Pod without sidecars.
		return newDenial(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, result.Reasons)
	}
	response := &admissionv1.AdmissionResponse{Allowed: true, Warnings: messagesOf(result.Warnings)}
	if result.Patch != nil {
		response.Patch = result.Patch
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	return response
}

func newDenial(code int32, reason metav1.StatusReason, notices []notice.Notice) *admissionv1.AdmissionResponse {
	message := strings.Join(messagesOf(notices), "; ")
	return &admissionv1.AdmissionResponse{Result: &metav1.Status{Code: code, Reason: reason, Message: message}}
}

func messagesOf(notices []notice.Notice) []string {
	var messages []string
	for _, notice := range notices {
		messages = append(messages, notice.String())
	}
	return messages
}

const (
	// maxCollectionItems bounds one list or map, because an empty item can take a hundred times its size once decoded.
	maxCollectionItems = 5_000
	// maxTotalItems bounds all the lists and maps of a request together. It allows about 25,000 variables.
	maxTotalItems = 50_000
)

// uncountedFields take about their own size in memory, or none, however many items they have.
var uncountedFields = []string{"args", "managedFields"}

// itemCount is how many items the lists and objects of a JSON document have. It predicts
// the memory that decoding takes, which the size of the document does not.
type itemCount struct {
	total int64
	// largest is the count of the largest list or object.
	largest int64
}

// estimateItems returns a count that is not lower than that of countItems, and is equal to it past the limits.
func estimateItems(body []byte) itemCount {
	// This is many times faster than a scan, and is enough for nearly every Pod.
	commas := int64(bytes.Count(body, []byte(",")))
	if commas < maxCollectionItems {
		return itemCount{total: commas + 1, largest: commas + 1}
	}
	return countItems(body)
}

// countItems leaves the first item of each list and object out of the total, which is then the number of commas.
// It stops at the first fault in the document, as decoding does.
func countItems(body []byte) itemCount {
	var count itemCount
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), decodeOptions)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return count
		}
		// The length of an object counts both its names and its values.
		kind, length := decoder.StackIndex(decoder.StackDepth())
		isName := kind == '{' && length%2 == 1
		if kind == '{' {
			length = (length + 1) / 2
		}
		count.largest = max(count.largest, length)
		if length > 1 && (isName || kind == '[') {
			count.total++
		}
		if isName && slices.Contains(uncountedFields, token.String()) {
			if err := decoder.SkipValue(); err != nil {
				return count
			}
		}
	}
}

// refusal returns the reason to refuse a request with this count, if it is past a limit.
func (c itemCount) refusal() (reason notice.Notice, refused bool) {
	var cause string
	switch {
	case c.largest > maxCollectionItems:
		cause = fmt.Sprintf("the object has a list or map of %d items, and the limit is %d",
			c.largest, maxCollectionItems)
	case c.total > maxTotalItems:
		cause = fmt.Sprintf("the object has over %d items in its lists and maps, which is the limit", maxTotalItems)
	default:
		return notice.Notice{}, false
	}
	const fix = "give it fewer containers, variables, volumes, mounts, ports, labels or annotations"
	return notice.Notice{Code: codes.TooManyItems, Cause: cause, Fix: fix}, true
}
