package inject

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/api/validation"
)

// StatusAnnotation is where an injected Pod records its Status, as JSON.
const StatusAnnotation = keyPrefix + "injection-status"

const statusVersion = 1

// Status records an injection, since warnings for a controller's Pods reach no person.
type Status struct {
	Version  int      `json:"version"`
	Sidecars []string `json:"sidecars"`
	// Workload is KIND/NAME.
	Workload     string `json:"workload"`
	AgentRuntime string `json:"agentRuntime,omitempty"`
	// Revision changes when a new Pod would get different sidecars or settings.
	// It is empty when the Pod arrived with sidecars that were made some other way.
	Revision string `json:"revision,omitempty"`
	Warnings []Code `json:"warnings,omitempty"`
}

// ParseStatus reads the annotation's value, ignoring fields from later releases.
func ParseStatus(annotation string) (Status, error) {
	var status Status
	if err := json.Unmarshal([]byte(annotation), &status); err != nil {
		return Status{}, fmt.Errorf("reading %s: %w", StatusAnnotation, err)
	}
	return status, nil
}

func (in *Injector) status(d *draft, workload Workload, s settings, warnings []Notice) Status {
	// Only what reaches the Pod counts, so an unrelated change outdates nothing.
	revision := sha256.New()
	revision.Write(in.render(s.plan).digest)
	for _, f := range s.appEnv {
		revision.Write(f.encoded)
	}
	revision.Write([]byte(s.credentialsSecret))
	if in.config.FSGroup != nil {
		revision.Write(encode(in.config.FSGroup))
	}

	status := Status{
		Version:      statusVersion,
		Sidecars:     d.sidecarNames(),
		Workload:     workload.Top().String(),
		AgentRuntime: s.runtime,
		Revision:     hex.EncodeToString(revision.Sum(nil)[:6]),
	}
	for _, warning := range warnings {
		if !slices.Contains(status.Warnings, warning.Code) {
			status.Warnings = append(status.Warnings, warning.Code)
		}
	}
	return status
}

// recordStatus writes the annotations. A Pod that needed nothing keeps the record
// of the injection that made it.
func recordStatus(d *draft, status Status, hadSidecars, addedSidecars bool, notes *notices) {
	previous, annotated := d.meta.Annotations[StatusAnnotation]
	if annotated && !d.changed() {
		return
	}
	if hadSidecars {
		// We did not make those now, so this revision does not describe them.
		recorded, _ := ParseStatus(previous)
		if addedSidecars && recorded.Revision != status.Revision {
			recorded.Revision = ""
		}
		status.Revision = recorded.Revision
	}

	size := 0
	for key, value := range d.meta.Annotations {
		if key != StatusAnnotation {
			size += len(key) + len(value)
		}
	}
	annotate := func(key, value string) {
		size += len(key) + len(value)
		d.annotate(key, value)
	}
	annotate(StatusAnnotation, string(encode(status)))
	if _, set := d.meta.Annotations[annotationDefaultContainer]; !set {
		for c := range d.containers.apps() {
			annotate(annotationDefaultContainer, c.Name)
			break
		}
	}
	if excess := size - validation.TotalAnnotationSizeLimitB; excess > 0 {
		notes.refuse(codeAnnotationsTooLarge, fmt.Sprintf("shorten the Pod's annotations by %d bytes", excess),
			"with %s the Pod's annotations would exceed the API server's limit of 256 KiB", StatusAnnotation)
	}
}
