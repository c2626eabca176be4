package admission

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

// maxBody holds an object and an old object at the API server's 3 MiB each, with room to spare.
const maxBody = 7 << 20

const (
	reviewVersion = "admission.k8s.io/v1"
	reviewKind    = "AdmissionReview"
)

// review is the part of an AdmissionReview that we read.
type review[Object any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Request    struct {
		request
		Object Object `json:"object"`
	} `json:"request"`
}

type request struct {
	UID         string                  `json:"uid"`
	Kind        metav1.GroupVersionKind `json:"kind"`
	SubResource string                  `json:"subResource"`
	Operation   admissionv1.Operation   `json:"operation"`
	Namespace   string                  `json:"namespace"`
	DryRun      bool                    `json:"dryRun"`
}

func (r *request) createsPod() bool {
	return r.Operation == admissionv1.Create && r.SubResource == "" && r.Kind == metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}
}

// httpError is a request that is not an AdmissionReview, and so cannot get one back.
type httpError struct {
	status  int
	message string
}

var errTooLarge = &httpError{http.StatusRequestEntityTooLarge, "the body is over 7 MiB"}

func checkEnvelope(r *http.Request) *httpError {
	switch contentType := r.Header.Get("Content-Type"); {
	case r.URL.Path != Path && r.URL.Path != mirrorPath && r.URL.Path != gitPath:
		return &httpError{http.StatusNotFound, "the webhook is at " + Path}
	case r.Method != http.MethodPost:
		return &httpError{http.StatusMethodNotAllowed, "use POST"}
	case contentType != "application/json" && mediaType(contentType) != "application/json":
		return &httpError{http.StatusUnsupportedMediaType, "use Content-Type: application/json"}
	case r.ContentLength > maxBody:
		return errTooLarge
	}
	return nil
}

func mediaType(contentType string) string {
	parsed, _, _ := mime.ParseMediaType(contentType) // an unreadable type matches nothing
	return parsed
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func recycle(buffer *bytes.Buffer) {
	if buffer.Cap() <= 2*smallBody {
		buffer.Reset()
		buffers.Put(buffer)
	}
}

// withBody lends the body to use, which must keep none of it.
func withBody(w http.ResponseWriter, r *http.Request, use func(body []byte) error) *httpError {
	body := buffers.Get().(*bytes.Buffer)
	defer recycle(body)
	body.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxBody)); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return errTooLarge
		}
		return &httpError{http.StatusBadRequest, "cannot read the body: " + err.Error()}
	}
	if err := use(body.Bytes()); err != nil {
		return &httpError{http.StatusBadRequest, fmt.Sprintf("the body is not an AdmissionReview: %.200s", err)}
	}
	return nil
}

// The API server's own encoder wrote the body, so looking for repeated names would be wasted work.
var decodeOptions = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// decodePodReview returns the Pod only for a Pod CREATE.
func decodePodReview(body []byte) (request, *inject.Pod, error) {
	var decoded review[*inject.Pod]
	if podErr := json.Unmarshal(body, &decoded, decodeOptions); podErr != nil {
		// Another kind of object need not fit a Pod's shape.
		var other review[jsontext.Value]
		if err := json.Unmarshal(body, &other, decodeOptions); err != nil || other.Request.createsPod() {
			return other.Request.request, nil, podErr
		}
		decoded.APIVersion, decoded.Kind, decoded.Request.request = other.APIVersion, other.Kind, other.Request.request
	}
	switch req, err := decoded.Request.request, decoded.check(); {
	case err != nil || !req.createsPod():
		return req, nil, err
	case decoded.Request.Object == nil:
		return req, nil, errors.New("request.object is missing")
	default:
		return req, decoded.Request.Object, nil
	}
}

// decodeGitReview returns the object only when a GitRepository is written.
func decodeGitReview(body []byte) (request, []byte, error) {
	var decoded review[jsontext.Value]
	err := json.Unmarshal(body, &decoded, decodeOptions)
	req := decoded.Request.request
	writes := req.SubResource == "" && (req.Operation == admissionv1.Create || req.Operation == admissionv1.Update)
	if err = cmp.Or(err, decoded.check()); err != nil || !writes || req.Kind.Group != "source.toolkit.fluxcd.io" || req.Kind.Kind != "GitRepository" {
		return req, nil, err
	}
	return req, decoded.Request.Object, nil
}

func (r *review[Object]) check() error {
	switch {
	case r.APIVersion != reviewVersion || r.Kind != reviewKind:
		return errors.New("expected apiVersion " + reviewVersion + " and kind " + reviewKind)
	case r.Request.UID == "":
		return errors.New("request.uid is missing")
	}
	return nil
}

type response struct {
	UID       string   `json:"uid"`
	Allowed   bool     `json:"allowed"`
	Status    *status  `json:"status,omitzero"`
	PatchType string   `json:"patchType,omitzero"`
	Patch     []byte   `json:"patch,omitzero"`
	Warnings  []string `json:"warnings,omitzero"`
}

type status struct {
	Code    int                 `json:"code"`
	Reason  metav1.StatusReason `json:"reason"`
	Message string              `json:"message"`
}

func writeResponse(w http.ResponseWriter, answer response) error {
	body := buffers.Get().(*bytes.Buffer)
	defer recycle(body)
	err := json.MarshalWrite(body, &struct {
		APIVersion string   `json:"apiVersion"`
		Kind       string   `json:"kind"`
		Response   response `json:"response"`
	}{reviewVersion, reviewKind, answer}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	_, err = w.Write(body.Bytes())
	return err
}
