// Package inject decides what a Pod needs for AuthBridge and returns it as a
// JSON patch. It has no client, clock or I/O, so the server and the Helm plugin
// reach the same answer from the same input.
package inject

import (
	"k8s.io/utils/lru"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
)

// Injector applies one configuration. It is safe for concurrent use.
type Injector struct {
	config   configFile
	gates    gatesFile
	rendered *lru.Cache // plan -> *rendering
	images   *lru.Cache // string -> Image
}

// renderingsKept bounds memory: most Pods share a few plans, at about 5 KB each.
const renderingsKept = 256

// New returns an Injector for a configuration and its feature gates.
func New(config *Config, gates *Gates) *Injector {
	return &Injector{config: config.file, gates: gates.file, rendered: lru.New(renderingsKept), images: lru.New(imagesKept)}
}

// Request is a Pod with what the cluster knows about it.
type Request struct {
	Pod       *Pod
	Namespace string
	Workload  Workload
	// Runtimes returns the namespace's AgentRuntimes with that target. Nil means none.
	Runtimes func(target Link) []*v1alpha1.AgentRuntime
	// Account says whether the Pod may move to the ServiceAccount that is named for its workload.
	Account AccountState
	// LookUpAccount, if set, answers in place of Account. It is called at most once, and only
	// for a Pod that is not refused, so it may create the ServiceAccount.
	LookUpAccount func(name string) AccountState
	// Buffer, if set, is where the patch is built, so that a server can reuse the memory.
	Buffer []byte
}

// Outcome says what happened to a Pod.
type Outcome string

// The outcomes of Inject.
const (
	// Injected means that sidecars were added, or that a Pod got its add-ons.
	Injected Outcome = "injected"
	// Completed means that the sidecars were there and something else was missing,
	// such as the settings of a container that a later webhook added.
	Completed Outcome = "completed"
	// Mirrored means that only images, or a Git URL, were rewritten.
	Mirrored Outcome = "mirrored"
	// Unchanged means that nothing was missing, as on the API server's second call.
	Unchanged Outcome = "unchanged"
	// Skipped means that the Pod does not ask for AuthBridge, or a gate is closed.
	Skipped Outcome = "skipped"
	// Refused means that the Pod asks for AuthBridge and cannot have all of it.
	Refused Outcome = "refused"
)

// Result is the engine's answer for one Pod.
type Result struct {
	Outcome Outcome
	// Patch is an RFC 6902 patch, or nil when nothing changes.
	Patch []byte
	// Reasons say why the Pod was skipped or refused.
	Reasons  []Notice
	Warnings []Notice
	// Status is what a new Pod would record under this configuration.
	Status Status
	// ServiceAccount is the account that the patch moves the Pod to. The caller must see that it exists.
	ServiceAccount string
}

// Inject adds what the Pod lacks. It does not modify the request.
func (in *Injector) Inject(req Request) Result {
	result := in.inject(req)
	if result.ServiceAccount != "" && req.LookUpAccount != nil {
		req.Account = req.LookUpAccount(result.ServiceAccount)
		if req.Account != AccountReady {
			return in.inject(req)
		}
	}
	return result
}

func (in *Injector) inject(req Request) Result {
	if reason, skip := in.Skips(req.Pod, req.Namespace); skip {
		return Result{Outcome: Skipped, Reasons: []Notice{reason}}
	}
	var notes notices
	d, selected := newDraft(req.Pod), in.addonsFor(req.Pod, req.Namespace)
	d.operations = req.Buffer[:0]
	selected.annotate(d)
	s := in.resolve(req, &d.meta, &notes)
	if len(notes.refusals) > 0 {
		return d.result(Refused, &notes)
	}

	hadSidecars, effective := d.hasSidecars(), s.plan.following(d)
	wanted := in.render(s.plan)
	sidecars := wanted
	if effective != s.plan {
		sidecars = in.render(effective)
	}
	fromAddons := selected.extendPod(d, effective.native)
	selected.extendContainers(d)
	added, account := 0, ""
	if s.plan.features != (features{}) {
		if in.refuseUnfit(d, effective, sidecars, &notes); len(notes.refusals) > 0 {
			return d.result(Refused, &notes)
		}
		account = in.chooseAccount(d, req, effective, &notes)
		in.warnAbout(d, req.Workload, s, effective, &notes)
		added = in.addAuthBridge(d, &s, sidecars, &notes)
	}
	in.mirrorImages(d, req.Namespace, selected, &notes)
	if added+fromAddons > 0 {
		refusePodResources(d, &notes)
	}

	outcome := Completed
	if _, seen := d.meta.Annotations[StatusAnnotation]; added > 0 || !hadSidecars && !seen {
		outcome = Injected
	}
	status := in.status(d, req, &s, wanted, selected, notes.warnings)
	recordStatus(d, status, hadSidecars, added > 0)
	result := d.result(outcome, &notes)
	if result.Outcome != Refused {
		result.Status, result.ServiceAccount = status, account
	}
	return result
}

// addAuthBridge returns how many sidecars were missing.
func (in *Injector) addAuthBridge(d *draft, s *settings, sidecars *rendering, notes *notices) (added int) {
	added = addSidecars(d, sidecars)
	if s.credentialsSecret != "" {
		mountCredentials(d, notes)
	}
	addVolumes(d, s.credentialsSecret, notes)
	for c := range d.containers.apps() {
		d.addEnv(c, s.appEnv)
	}
	if in.config.FSGroup != nil {
		d.defaultFSGroup(*in.config.FSGroup)
	}
	return added
}

// result is the outcome given, unless the draft was refused or needed no change.
func (d *draft) result(outcome Outcome, notes *notices) Result {
	if d.changed() {
		refuseLargeAnnotations(d, notes)
	}
	switch {
	case len(notes.refusals) > 0:
		return Result{Outcome: Refused, Reasons: notes.refusals}
	case !d.changed():
		outcome = Unchanged
	}
	return Result{Outcome: outcome, Patch: d.patch(), Warnings: notes.warnings}
}

// addSidecars inserts the missing sidecars and returns how many there were.
func addSidecars(d *draft, r *rendering) (added int) {
	for _, wanted := range r.sidecars {
		if d.sidecar(wanted.view.sidecar) != nil {
			continue
		}
		list := &d.containers
		if wanted.init {
			list = &d.initContainers
		}
		// Start order matters, so a sidecar goes ahead of any of ours that should follow it.
		at := list.indexOr(func(c *container) bool { return c.sidecar > wanted.view.sidecar || c.afterAuthBridge })
		d.insertContainer(list, at, wanted.containerFragment)
		added++
	}
	return added
}
