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
	Addons   []string `json:"addons,omitempty"`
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

func (in *Injector) status(d *draft, req Request, s *settings, wanted *rendering, selected addons, warnings []Notice) Status {
	// Only what reaches the Pod counts, so an unrelated change outdates nothing.
	revision := sha256.New()
	revision.Write(wanted.digest)
	for _, f := range s.appEnv {
		revision.Write(f.encoded)
	}
	revision.Write([]byte(s.credentialsSecret))
	if in.config.FSGroup != nil && s.plan.features != (features{}) {
		revision.Write(encode(in.config.FSGroup))
	}
	var names []string
	for _, a := range selected {
		revision.Write(a.digest[:])
		names = append(names, a.Name)
	}
	if m := &in.config.Mirror; m.active() {
		revision.Write(m.digest[:])
		revision.Write(encode(m.mirrorsWholePod(req.Namespace)))
	}

	status := Status{
		Version:      statusVersion,
		Sidecars:     d.sidecarNames(),
		Addons:       names,
		Workload:     req.Workload.Top().String(),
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
func recordStatus(d *draft, status Status, hadSidecars, addedSidecars bool) {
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

	d.annotate(StatusAnnotation, string(encode(status)))
	if _, set := d.meta.Annotations[annotationDefaultContainer]; !set {
		for c := range d.containers.apps() {
			d.annotate(annotationDefaultContainer, c.Name)
			break
		}
	}
}

func refuseLargeAnnotations(d *draft, notes *notices) {
	excess := -validation.TotalAnnotationSizeLimitB
	for key, value := range d.meta.Annotations {
		excess += len(key) + len(value)
	}
	if excess > 0 {
		notes.refuse(codeAnnotationsTooLarge, fmt.Sprintf("shorten the Pod's annotations by %d bytes", excess),
			"with ours, the Pod's annotations would exceed the API server's limit of 256 KiB")
	}
}
