// Package inject decides what a Pod needs for AuthBridge and returns it as a
// JSON patch. It has no client, clock or I/O, so the server and the Helm plugin
// reach the same answer from the same input.
package inject

import (
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/mirror"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// Injector applies one configuration. It is safe for concurrent use.
type Injector struct {
	config *config.Config
	gates  *config.Gates
	mirror *mirror.Mirror
	cache  *sidecar.Cache
}

// New returns an Injector for a configuration and its feature gates.
func New(configuration *config.Config, gates *config.Gates) *Injector {
	return &Injector{
		config: configuration,
		gates:  gates,
		mirror: mirror.New(&configuration.Mirror),
		cache:  sidecar.NewCache(),
	}
}

// ReadsRossoctlNames reports whether Pods are also selected and configured by keys under rossoctl.io.
func (in *Injector) ReadsRossoctlNames() bool {
	return in.config.Rossoctl.Enabled
}

// Request is a Pod with what the cluster knows about it.
type Request struct {
	Pod       *patch.Pod
	Namespace string
	// Workload is the Pod's controllers. The zero value makes the Pod its own workload.
	Workload owner.Workload
	// Runtimes returns the namespace's AgentRuntimes with that target. Nil means none.
	Runtimes owner.RuntimeIndex
	// LookUpAccount says whether the Pod may move to the ServiceAccount that is named for its workload. It is
	// called at most once, after the Pod has passed the checks, so it may create the account. Nil means that it may.
	LookUpAccount func(name string) AccountState
}

// Inject adds what the Pod lacks. It does not modify the request.
func (in *Injector) Inject(request Request) Result {
	if reason, skip := in.Skips(request.Pod, request.Namespace); skip {
		return skipped(reason)
	}
	if !in.asksForAnything(request.Pod, request.Namespace) {
		return in.newInjection(request).skipOrRefuse()
	}
	if reason, exceeds := exceedsLimits(request.Pod); exceeds {
		return refused(reason)
	}
	if reason, absurd := hasAbsurdQuantity(request.Pod); absurd {
		return refused(reason)
	}

	i := in.newInjection(request)
	for _, step := range []func(){i.resolve, i.addAddons, i.check, i.edit, i.checkResources, i.assignAccount} {
		step()
		if i.notices.Refused() {
			return refused(i.notices.Refusals...)
		}
	}
	return i.record()
}
