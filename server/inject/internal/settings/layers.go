package settings

import (
	"fmt"
	"strings"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/addon"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/config"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/keys"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/problem"
)

// layers is everything that a Setting can read.
type layers struct {
	resolver    *Resolver
	runtimeName string
	runtimeSpec *v1alpha1.AgentRuntimeSpec
	namespace   string
	workload    owner.Link
	keys        keys.Reader
	addons      addon.Selected
	notices     *notice.List
}

// useRuntime checks the AgentRuntime again, because a CRD that someone else owns may check less than ours.
func (l *layers) useRuntime(runtime *v1alpha1.AgentRuntime) {
	if runtime == nil {
		return
	}
	l.runtimeName = runtime.Name
	l.runtimeSpec = &runtime.Spec

	var problems problem.Problems
	config.ValidateTrace(runtime.Spec.Trace, problem.Root(&problems).Child("spec.trace"))
	if len(problems) == 0 {
		return
	}
	l.notices.Warn(notice.Notice{
		Code:  notice.InvalidRuntime,
		Cause: fmt.Sprintf("the trace settings of AgentRuntime %s are ignored: %s", runtime.Name, problems[0]),
		Fix:   "correct that field",
	})
	withoutTrace := runtime.Spec
	withoutTrace.Trace = v1alpha1.Trace{}
	l.runtimeSpec = &withoutTrace
}

func (l *layers) wantsSidecars() bool {
	return l.isOn(Proxy) || l.isOn(SPIRE) || l.isOn(Registration)
}

// isOn resolves a switch that no AgentRuntime or annotation sets.
func (l *layers) isOn(setting *Setting[bool]) bool {
	return setting.appliesIn(l.resolver.profile) && setting.resolve(l).typed.(bool)
}

func (l *layers) gates() *config.Gates {
	return &l.resolver.gates
}

// offUnless forces a job of AuthBridge off when its own gate is closed, or the gate for tools is.
func (l *layers) offUnless(gateOpen bool) (forced, set bool) {
	podType, _ := l.keys.Label(keys.TypeLabel)
	isExcludedTool := podType == keys.Tool && !l.gates().InjectTools
	return false, !gateOpen || isExcludedTool
}

// boolLabel reads a label that is "true" or "false". Any other value has no effect, and draws a warning elsewhere.
func (l *layers) boolLabel(key string) (on bool, source Source, set bool) {
	text, spelled := l.keys.Label(key)
	return text == "true", fromLabel(spelled), text == "true" || text == "false"
}

// sourceOfAnnotation names the add-on, if one gives the annotation the value that it has.
func (l *layers) sourceOfAnnotation(key string) Source {
	text, spelled := l.keys.Annotation(key)
	if name := l.addons.Annotating(spelled, text); name != "" {
		return FromAddon(name)
	}
	return fromAnnotation(spelled)
}

func (l *layers) hasAnnotation(key string) bool {
	text, _ := l.keys.Annotation(key)
	return text != ""
}

// annotationText is empty for an annotation that is absent or blank.
func (l *layers) annotationText(key string) string {
	text, _ := l.keys.Annotation(key)
	return strings.TrimSpace(text)
}
