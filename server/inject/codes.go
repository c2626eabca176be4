package inject

import (
	"fmt"
	"slices"
)

// Code is the stable name of a reason, the same in messages, logs, metrics and docs.
type Code string

var codes []Code

// Codes lists every code that the engine can give.
func Codes() []Code { return slices.Clone(codes) }

func code(name Code) Code {
	codes = append(codes, name)
	return name
}

// Why a Pod is skipped.
var (
	codeInjectionDisabled = code("injection-disabled")
	codeNotAnAgent        = code("not-an-agent")
	codeToolsDisabled     = code("tools-disabled")
	codeOptedOut          = code("opted-out")
	codeNoSidecars        = code("no-sidecars")
	codeNotMirrored       = code("not-mirrored")
	codeStaticPod         = code("static-pod")
)

// Why a Pod is refused.
var (
	codeHostNetwork           = code("host-network")
	codeWindowsPod            = code("windows-pod")
	codeProxyUID              = code("proxy-uid")
	codePortConflict          = code("port-conflict")
	codePodResources          = code("pod-resources-too-small")
	codeContainerNameConflict = code("container-name-conflict")
	codeSharedDataNotEmptyDir = code("shared-data-not-emptydir")
	codeSharedDataReadOnly    = code("shared-data-read-only")
	codeVolumeConflict        = code("volume-conflict")
	codeInvalidAnnotation     = code("invalid-annotation")
	codeAnnotationsTooLarge   = code("annotations-too-large")
)

// What a Pod is warned about.
var (
	codeDefaultServiceAccount  = code("default-service-account")
	codeServiceAccountTaken    = code("service-account-taken")
	codeUnknownKey             = code("unknown-key")
	codeMisplacedKey           = code("misplaced-key")
	codeUnknownLabelValue      = code("unknown-label-value")
	codeProbeNeedsToken        = code("probe-needs-token")
	codeTCPProbe               = code("tcp-probe")
	codeNoCredentials          = code("no-credentials")
	codeRegistrationSuperseded = code("registration-superseded")
	codeVolumeOverride         = code("volume-override")
	codeImageNotMirrored       = code("image-not-mirrored")
	codeNeverCompletes         = code("never-completes")
	codeOwnerNotFound          = code("owner-not-found")
	codeDuplicateRuntime       = code("duplicate-agent-runtime")
	codeInvalidRuntime         = code("invalid-agent-runtime")
)

// Notice is one reason or warning, with what to do about it.
type Notice struct {
	Code  Code
	Cause string
	Fix   string
}

// String is the form that users read in kubectl's output and in events.
func (n Notice) String() string {
	return "[" + string(n.Code) + "] " + n.Cause + ". Fix: " + n.Fix
}

// notices collects everything wrong with a Pod, so that one attempt shows it all.
type notices struct {
	refusals []Notice
	warnings []Notice
}

func (n *notices) refuse(code Code, fix, cause string, args ...any) {
	n.refusals = append(n.refusals, Notice{code, fmt.Sprintf(cause, args...), fix})
}

func (n *notices) warn(code Code, fix, cause string, args ...any) {
	n.warnings = append(n.warnings, Notice{code, fmt.Sprintf(cause, args...), fix})
}
