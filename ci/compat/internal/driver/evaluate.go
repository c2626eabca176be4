package main

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/compat/internal/driver/protocol"
	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// fields is a protocol.Result before it is encoded.
type fields map[string]any

type configuration struct {
	config string
	gates  string
}

// engineCache shares one Injector among the cases of a configuration, as the server
// does, so that a wrong hit in the engine's own caches shows as a difference.
type engineCache map[configuration]*inject.Injector

var accountStates = map[protocol.Account]inject.AccountState{
	protocol.AccountReady:  inject.AccountReady,
	protocol.AccountTaken:  inject.AccountTaken,
	protocol.AccountAbsent: inject.AccountAbsent,
}

func (c engineCache) injectorFor(testCase protocol.Case) (*inject.Injector, error) {
	key := configuration{config: testCase.Config, gates: testCase.Gates}
	if injector, ok := c[key]; ok {
		return injector, nil
	}
	config, err := inject.ParseConfig([]byte(testCase.Config))
	if err != nil {
		return nil, err
	}
	gates, err := inject.ParseGates([]byte(testCase.Gates))
	if err != nil {
		return nil, err
	}
	c[key] = inject.New(config, gates)
	return c[key], nil
}

// evaluate records all that the engine says about a case. An error or a panic is a result like any other.
func (c engineCache) evaluate(testCase protocol.Case) (result fields) {
	result = fields{}
	defer func() {
		if cause := recover(); cause != nil {
			result["panic"] = fmt.Sprint(cause)
		}
	}()

	injector, err := c.injectorFor(testCase)
	if err != nil {
		result.recordError("config", err)
		return result
	}
	result["images"] = injector.Images()
	if testCase.GitRepository != nil {
		result.recordError("mirrorGit", result.recordMirrorGit(injector, testCase))
	}
	if testCase.Pod != nil {
		result.recordError("inject", result.recordPod(injector, testCase))
	}
	return result
}

func (f fields) recordError(call string, err error) {
	if err == nil {
		return
	}
	f[call+".error"] = err.Error()

	var problems inject.Problems
	if errors.As(err, &problems) {
		f[call+".problems"] = problems
	}
}

func (f fields) recordMirrorGit(injector *inject.Injector, testCase protocol.Case) error {
	result, err := injector.MirrorGit(testCase.GitRepository, testCase.Namespace)
	if err != nil {
		return err
	}
	_, err = f.recordResult("mirrorGit", result, testCase.GitRepository)
	return err
}

func (f fields) recordPod(injector *inject.Injector, testCase protocol.Case) error {
	request, err := newRequest(testCase, testCase.Pod)
	if err != nil {
		return err
	}
	f["name"] = request.Pod.Name()
	f["workload.chain"] = request.Workload.Chain
	f["workload.controller"] = request.Workload.Controller
	f["workload.missingOwner"] = request.Workload.MissingOwner
	f["explain"] = injector.Explain(request)
	if reason, skips := injector.Skips(request.Pod, request.Namespace); skips {
		f["skips"] = reason.String()
	}

	mirrored := injector.Mirror(request.Pod, request.Namespace)
	if _, err := f.recordResult("mirror", mirrored, testCase.Pod); err != nil {
		return err
	}
	injectedPod, err := f.recordResult("inject", injector.Inject(request), testCase.Pod)
	if err != nil || injectedPod == nil {
		return err
	}

	// The API server calls again with the patched Pod.
	request, err = newRequest(testCase, injectedPod)
	if err != nil {
		return err
	}
	_, err = f.recordResult("secondCall", injector.Inject(request), injectedPod)
	return err
}

// recordResult returns the patched object, or nil when there is no patch. The patch
// itself is not recorded, because two patches that give the same object are as good as each other.
func (f fields) recordResult(call string, result inject.Result, object []byte) ([]byte, error) {
	f[call+".outcome"] = result.Outcome
	f[call+".status"] = result.Status
	f[call+".serviceAccount"] = result.ServiceAccount
	f[call+".reasons"] = messages(result.Reasons)
	f[call+".warnings"] = messages(result.Warnings)
	if result.Patch == nil {
		return nil, nil
	}

	patch, err := jsonpatch.DecodePatch(result.Patch)
	if err != nil {
		return nil, fmt.Errorf("decoding the patch of %s: %w", call, err)
	}
	patched, err := patch.Apply(object)
	if err != nil {
		return nil, fmt.Errorf("applying the patch of %s: %w", call, err)
	}
	f[call+".object"] = json.RawMessage(patched)
	return patched, nil
}

func messages(notices []inject.Notice) []string {
	var texts []string
	for _, notice := range notices {
		texts = append(texts, notice.String())
	}
	return texts
}

func newRequest(testCase protocol.Case, encodedPod []byte) (inject.Request, error) {
	pod, err := inject.DecodePod(encodedPod)
	if err != nil {
		return inject.Request{}, err
	}
	workload, err := pod.Workload(ownerReader(testCase.Owner))
	if err != nil {
		return inject.Request{}, err
	}

	runtimesByTarget := map[inject.Link][]*v1alpha1.AgentRuntime{}
	for _, encoded := range testCase.AgentRuntimes {
		runtime := &v1alpha1.AgentRuntime{}
		if err := json.Unmarshal(encoded, runtime); err != nil {
			return inject.Request{}, err
		}
		target := inject.Target(runtime)
		runtimesByTarget[target] = append(runtimesByTarget[target], runtime)
	}

	request := inject.Request{
		Pod:       pod,
		Namespace: testCase.Namespace,
		Workload:  workload,
		Account:   accountStates[testCase.Account],
	}
	if len(runtimesByTarget) > 0 {
		request.Runtimes = func(target inject.Link) []*v1alpha1.AgentRuntime {
			return runtimesByTarget[target]
		}
	}
	return request, nil
}

func ownerReader(owner protocol.Owner) inject.OwnerReader {
	return func(metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
		if owner.Error != "" {
			return nil, false, errors.New(owner.Error)
		}
		return owner.Controller, owner.Found, nil
	}
}
