package inject

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

const (
	statusVersion = 1
	revisionBytes = 6
)

// Status records an injection in names.StatusAnnotation,
// since warnings for a controller's Pods reach no person.
type Status struct {
	Version int `json:"version"`
	// Profile is empty in a Pod that the retired classic profile injected.
	Profile  string   `json:"profile,omitempty"`
	Sidecars []string `json:"sidecars"`
	Addons   []string `json:"addons,omitempty"`
	// Overrides names the entries of defaults.overrides that applied, in order.
	Overrides []string `json:"overrides,omitempty"`
	// Workload is KIND/NAME.
	Workload     string `json:"workload"`
	AgentRuntime string `json:"agentRuntime,omitempty"`
	// Revision changes when a new Pod would get different sidecars or settings.
	// It is empty when the Pod arrived with sidecars that were made some other way.
	Revision string       `json:"revision,omitempty"`
	Warnings []codes.Code `json:"warnings,omitempty"`
}

// ParseStatus reads the annotation's value, ignoring fields from later releases.
func ParseStatus(annotation string) (Status, error) {
	var status Status
	if err := json.Unmarshal([]byte(annotation), &status); err != nil {
		return Status{}, fmt.Errorf("reading %s: %w", names.StatusAnnotation, err)
	}
	return status, nil
}

// status is what a new Pod would record.
func (i *injection) status() Status {
	status := Status{
		Version:      statusVersion,
		Sidecars:     []string{},
		Profile:      i.plan.Profile(),
		Overrides:    slices.Clone(i.config.Variant.Applied),
		Workload:     i.request.Workload.Top().String(),
		AgentRuntime: i.settings.Runtime,
		Revision:     i.revision,
	}
	for container := range i.pod.AllContainers() {
		if container.Origin == patch.FromAuthBridge {
			status.Sidecars = append(status.Sidecars, container.Name)
		}
	}
	for _, addon := range i.addons {
		status.Addons = append(status.Addons, addon.Name)
	}
	for _, warning := range i.notices.Warnings {
		if !slices.Contains(status.Warnings, warning.Code) {
			status.Warnings = append(status.Warnings, warning.Code)
		}
	}
	return status
}

// computeRevision hashes only what reaches the Pod, so that an unrelated change outdates nothing.
// Running Pods carry it, so the same input must give the same revision in every release.
func (i *injection) computeRevision() string {
	hash := sha256.New()
	hash.Write(i.plan.Fingerprint)
	for _, variable := range i.appEnv {
		hash.Write(variable.JSON)
	}
	hash.Write([]byte(i.settings.CredentialsSecret.Value))
	if group := i.config.FSGroup; group != nil && i.settings.Proxy.Value {
		hash.Write(patch.Marshal(group))
	}
	for _, addon := range i.addons {
		hash.Write(addon.Digest())
	}
	if len(i.addons) > 0 && i.settings.KeepsGuaranteed() {
		// The sidecars' digest covers their own resources.
		hash.Write([]byte(names.KeepGuaranteedAnnotation))
	}
	if mirror := i.injector.mirror; mirror.Enabled() {
		hash.Write(mirror.Digest())
		hash.Write(patch.Marshal(mirror.CoversWholePod(i.request.Namespace)))
	}
	return hex.EncodeToString(hash.Sum(nil)[:revisionBytes])
}

// annotate writes the status, and points kubectl logs and kubectl exec at the app.
func (i *injection) annotate(status Status) {
	if i.existing.Any() {
		status.Revision = i.revisionOfExistingSidecars(status.Revision)
	}
	i.pod.SetAnnotation(names.StatusAnnotation, string(patch.Encode(&status)))

	if _, set := i.pod.Metadata.Annotations[names.DefaultContainerAnnotation]; set {
		return
	}
	for container := range i.pod.AppContainers() {
		i.pod.SetAnnotation(names.DefaultContainerAnnotation, container.Name)
		break
	}
}

// revisionOfExistingSidecars is for sidecars that this call did not make, so that the current
// revision does not describe them. A Pod with sidecars of two revisions has none.
func (i *injection) revisionOfExistingSidecars(current string) string {
	if i.addedSidecars > 0 && i.recorded.Revision != current {
		return ""
	}
	return i.recorded.Revision
}
