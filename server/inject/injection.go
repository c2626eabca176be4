package inject

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/server/inject/addon"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// injection is one Pod on its way through the steps of Inject. Each step fills in its own fields.
type injection struct {
	injector *Injector
	request  Request
	pod      *patch.Builder
	notices  notice.List
	// config has the overrides that select the Pod.
	config   *config.Config
	addons   addon.Selected
	existing sidecar.Existing
	// recorded is the status that the Pod arrived with. One that is absent or unreadable is empty.
	recorded Status

	// From resolve.
	settings *settings.Settings
	plan     *sidecar.Plan
	appEnv   []patch.EncodedVariable
	revision string

	// From addAddons.
	addedFromAddons int

	// From edit.
	addedSidecars       int
	appliedLateSettings bool
}

// newInjection selects the Pod's overrides and add-ons, and recognises the sidecars that it arrives with.
func (in *Injector) newInjection(request Request) *injection {
	metadata := &request.Pod.Metadata
	if len(request.Workload.Chain) == 0 {
		request.Workload = owner.Bare(&metadata.ObjectMeta)
	}
	i := &injection{
		injector: in,
		request:  request,
		pod:      patch.NewBuilder(request.Pod),
		config:   in.config.For(request.Namespace, metadata.Labels),
		addons:   addon.Select(in.config.Addons, request.Namespace, metadata.Labels),
	}
	i.existing = sidecar.Recognize(i.pod)
	if annotation, set := metadata.Annotations[names.StatusAnnotation]; set {
		i.recorded, _ = ParseStatus(annotation)
	}
	return i
}

// resolve turns the layers into settings, and those into a plan for the sidecars.
func (i *injection) resolve() {
	keys := i.injector.keysOf(i.request.Pod)
	keys.Annotations = i.addons.Annotations(keys.Annotations, keys.Rossoctl)
	i.settings = settings.Resolve(settings.Layers{
		Config:     i.config,
		Namespace:  i.request.Namespace,
		Workload:   i.request.Workload,
		Runtimes:   i.request.Runtimes,
		Keys:       keys,
		Addons:     i.addons,
		Guaranteed: i.isGuaranteedByItself(),
	}, &i.notices)
	i.refuseLongValues()

	i.plan = sidecar.NewPlan(i.pod, i.existing, i.settings, i.injector.cache)
	for _, variable := range i.settings.AppEnv {
		i.appEnv = append(i.appEnv, patch.EncodeVariable(patch.Literal(variable.Name, variable.Value)))
	}
	i.revision = i.computeRevision()
}

// addAddons comes before check, because an add-on's container can conflict with the sidecars, or have hooks, as an app's can.
func (i *injection) addAddons() {
	if len(i.addons) > 0 {
		i.pod.AddMissingAnnotations(i.settings.Keys.Annotations)
		i.addedFromAddons = i.addons.AddToSpec(i.pod, i.plan.Native())
	}
	i.plan.ReadContainers()
}

// check refuses a Pod in which the sidecars could not work, and warns about one that will surprise.
func (i *injection) check() {
	i.checkExistingSidecars()
	if i.notices.Refused() {
		return
	}
	if i.settings.Proxy.Value {
		i.warnAboutOwners()
		i.plan.Check(i.request.Workload, &i.notices)
		i.settings.WarnAboutTracing(i.pod, &i.notices)
	}
	settings.WarnAboutTypos(i.settings.Keys, &i.notices)
}

// skipOrRefuse is for a Pod that gets nothing, and arrives with sidecars. They may break it, or be what it opts out of.
func (i *injection) skipOrRefuse() Result {
	i.resolve()
	if i.notices.Refused() {
		// A setting that cannot be read does not matter to a Pod that gets nothing.
		return skipped(noSidecars)
	}
	i.checkExistingSidecars()
	if i.notices.Refused() {
		return refused(i.notices.Refusals...)
	}
	return skipped(noSidecars)
}

func (i *injection) checkExistingSidecars() {
	i.plan.CheckExisting(&i.notices)
	if stripped := i.strippedAddonSidecars(); len(stripped) > 0 {
		i.notices.Refuse(sidecar.RestartPolicyRemoved(stripped))
	}
	if !i.notices.Refused() && i.hasLateSettings() {
		i.plan.CheckLateSettings(i.wasInjectedEarlier(), &i.notices)
	}
}

// hasLateSettings reports whether the settings may differ from those that the Pod's sidecars were made with.
// With the same revision none has changed, so any difference is another webhook's edit, which stands.
func (i *injection) hasLateSettings() bool {
	return i.existing.Any() && i.recorded.Revision != i.revision
}

// wasInjectedEarlier reports whether this webhook made the sidecars that the Pod arrived with.
func (i *injection) wasInjectedEarlier() bool {
	return i.recorded.Revision != ""
}

// strippedAddonSidecars names the add-ons' sidecars that the Pod has as plain init containers.
// The image tells them from a container of the Pod's own, which may take an add-on's name.
func (i *injection) strippedAddonSidecars() []string {
	var stripped []string
	for _, selected := range i.addons {
		for _, declared := range selected.Sidecars {
			container := i.pod.Container(declared.Name)
			if container == nil || !container.RunsOnce() {
				continue
			}
			if container.Image == declared.Image || container.Image == i.injector.MirrorOf(declared.Image).Target {
				stripped = append(stripped, declared.Name)
			}
		}
	}
	return stripped
}

func (i *injection) warnAboutOwners() {
	workload := i.request.Workload
	if i.settings.Runtime == "" {
		owner.WarnAboutUnfollowedPod(&i.pod.Metadata.ObjectMeta, workload, i.request.Runtimes, &i.notices)
	}
	if workload.MissingOwner != nil {
		i.notices.Warn(notice.Notice{
			Code: codes.OwnerNotFound,
			Cause: fmt.Sprintf("owner %s does not exist, so the workload is taken to be %s",
				workload.MissingOwner, workload.Top()),
			Fix: "none for a restore or a dry run; otherwise correct ownerReferences",
		})
	}
}

// edit updates the existing sidecars, adds what is missing, and rewrites images for the mirror.
func (i *injection) edit() {
	if i.hasLateSettings() {
		before := i.pod.Edits()
		i.plan.ApplyLateSettings(i.wasInjectedEarlier())
		i.appliedLateSettings = i.pod.Edits() > before
	}
	if i.settings.Proxy.Value {
		i.addedSidecars = i.plan.Apply()
		i.addAppEnv()
		if group := i.config.FSGroup; group != nil {
			i.pod.DefaultFSGroup(*group)
		}
	}
	i.injector.mirror.RewritePod(i.pod, i.request.Namespace, i.addons.DeclareVolume, &i.notices)
	i.keepAddonsGuaranteed()
}

// addAppEnv gives each of the app's containers the variables that fit with those that it has.
func (i *injection) addAppEnv() {
	fitting := make([]patch.EncodedVariable, 0, len(i.appEnv))
	for container := range i.pod.AppContainers() {
		// All are judged before any is added, so that one of ours is not taken for the container's own.
		fitting = fitting[:0]
		for _, variable := range i.appEnv {
			if i.settings.ConflictingVariable(variable.Name, container) == "" {
				fitting = append(fitting, variable)
			}
		}
		i.pod.AddMissingEnv(container, fitting...)
	}
}

// checkResources judges the requests and limits of the edited Pod.
func (i *injection) checkResources() {
	i.warnIfQoSDrops()
	if i.addedSidecars+i.addedFromAddons > 0 || i.appliedLateSettings {
		i.refuseSmallPodResources()
	}
}

// record writes the status annotation, and gives the answer.
func (i *injection) record() Result {
	_, hadStatus := i.pod.Metadata.Annotations[names.StatusAnnotation]
	isNew := !i.existing.Any() && !hadStatus
	outcome := Completed
	if isNew || i.addedSidecars > 0 {
		outcome = Injected
	}

	status := i.status()
	// A Pod that needed nothing keeps the record of the injection that made it.
	if !hadStatus || i.pod.Edits() > 0 {
		i.annotate(status)
	}

	result := resultOf(i.pod, outcome, &i.notices)
	if result.Outcome != Refused {
		result.Status = status
	}
	return result
}

// AccountState is what the cluster has under the name of a workload's ServiceAccount.
type AccountState int

// The states. The zero value assumes that the account will be there.
const (
	AccountReady AccountState = iota
	// AccountTaken is someone else's.
	AccountTaken
	// AccountAbsent will not be made, because the request is a dry run.
	AccountAbsent
)

const ownAccountFix = "set serviceAccountName to an account of its own"

// assignAccount moves a Pod that uses SPIRE from the default ServiceAccount to that of its workload, or warns that
// it stays. It comes after the checks, so that no account is made for a Pod that they refuse.
func (i *injection) assignAccount() {
	if !i.plan.UsesSPIRE() || !owner.IsDefaultAccount(i.pod.Spec.ServiceAccountName) {
		return
	}

	name := ""
	if i.config.Identity.CreateServiceAccounts {
		name = owner.AccountName(i.request.Workload)
	}
	if name != "" {
		switch i.accountState(name) {
		case AccountReady:
			i.pod.SetServiceAccountName(name)
			return
		case AccountTaken:
			i.notices.Warn(notice.Notice{
				Code:  codes.ServiceAccountTaken,
				Cause: "ServiceAccount " + name + " was not made for this workload, so the Pod is not moved to it",
				Fix:   ownAccountFix,
			})
		}
	}
	i.notices.Warn(notice.Notice{
		Code: codes.DefaultServiceAccount,
		Cause: "the Pod uses the default ServiceAccount, " +
			"so it shares its SPIFFE identity with every such Pod in the namespace",
		Fix: ownAccountFix,
	})
}

func (i *injection) accountState(name string) AccountState {
	if i.request.LookUpAccount == nil {
		return AccountReady
	}
	return i.request.LookUpAccount(name)
}
