package admission

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

const (
	reviewAPIVersion = "admission.k8s.io/v1"
	reviewKind       = "AdmissionReview"
)

// decodeOptions skip checks that would be wasted on a body that the API server's own encoder wrote.
var decodeOptions = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// review is the part of an AdmissionReview that we read. It stands in for controller-runtime's
// admission decoder, which would copy the object and then decode every field of the Pod.
type review[Object any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Request    struct {
		request
		Object Object `json:"object"`
	} `json:"request"`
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

// ignoredObject is an object of any shape, which is passed over.
type ignoredObject struct{}

func (*ignoredObject) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	_, err := decoder.ReadValue()
	return err
}

// decodeRequest reads a review without its object. With an error, it still returns what it could read, for the log.
func decodeRequest(body []byte) (request, error) {
	var decoded review[ignoredObject]
	if err := json.Unmarshal(body, &decoded, decodeOptions); err != nil {
		return decoded.Request.request, err
	}
	return decoded.Request.request, decoded.validate()
}

// decodePodReview returns the Pod only for a Pod CREATE. With an error, it still
// returns what it could read of the request, for the log.
func decodePodReview(body []byte) (request, *patch.Pod, error) {
	var decoded review[*patch.Pod]
	if podErr := json.Unmarshal(body, &decoded, decodeOptions); podErr != nil {
		req, err := decodeNonPodReview(body, podErr)
		return req, nil, err
	}

	req := decoded.Request.request
	if err := decoded.validate(); err != nil {
		return req, nil, err
	}
	if !req.createsPod() {
		return req, nil, nil
	}
	if decoded.Request.Object == nil {
		return req, nil, errors.New("request.object is missing")
	}
	return req, decoded.Request.Object, nil
}

// decodeNonPodReview reads a body that failed to decode with podErr. That error stands
// unless the review is of something else, which need not have a Pod's shape.
func decodeNonPodReview(body []byte, podErr error) (request, error) {
	var decoded review[ignoredObject]
	err := json.Unmarshal(body, &decoded, decodeOptions)
	req := decoded.Request.request
	if err != nil || req.createsPod() {
		return req, podErr
	}
	return req, decoded.validate()
}

// decodeGitReview returns the object only when a GitRepository is written. With an
// error, it still returns what it could read of the request, for the log.
func decodeGitReview(body []byte) (request, []byte, error) {
	var decoded review[jsontext.Value]
	err := json.Unmarshal(body, &decoded, decodeOptions)
	req := decoded.Request.request
	if err != nil {
		return req, nil, err
	}
	if err := decoded.validate(); err != nil {
		return req, nil, err
	}
	if !req.writesGitRepository() {
		return req, nil, nil
	}
	return req, decoded.Request.Object, nil
}
