package inject

import "fmt"

// Code is the stable name of a reason, the same in messages, logs, metrics and docs.
type Code string

// Why a Pod is skipped.
const (
	codeInjectionDisabled Code = "injection-disabled"
	codeNotAnAgent        Code = "not-an-agent"
	codeToolsDisabled     Code = "tools-disabled"
	codeOptedOut          Code = "opted-out"
	codeNoSidecars        Code = "no-sidecars"
	codeStaticPod         Code = "static-pod"
)

// Why a Pod is refused.
const (
	codeHostNetwork           Code = "host-network"
	codeWindowsPod            Code = "windows-pod"
	codeProxyUID              Code = "proxy-uid"
	codePortConflict          Code = "port-conflict"
	codePodResources          Code = "pod-resources-too-small"
	codeContainerNameConflict Code = "container-name-conflict"
	codeSharedDataNotEmptyDir Code = "shared-data-not-emptydir"
	codeSharedDataReadOnly    Code = "shared-data-read-only"
	codeVolumeConflict        Code = "volume-conflict"
	codeInvalidAnnotation     Code = "invalid-annotation"
	codeAnnotationsTooLarge   Code = "annotations-too-large"
)

// What a Pod is warned about.
const (
	codeDefaultServiceAccount  Code = "default-service-account"
	codeUnknownKey             Code = "unknown-key"
	codeMisplacedKey           Code = "misplaced-key"
	codeUnknownLabelValue      Code = "unknown-label-value"
	codeProbeNeedsToken        Code = "probe-needs-token"
	codeTCPProbe               Code = "tcp-probe"
	codeNoCredentials          Code = "no-credentials"
	codeRegistrationSuperseded Code = "registration-superseded"
	codeVolumeOverride         Code = "volume-override"
	codeNeverCompletes         Code = "never-completes"
	codeOwnerNotFound          Code = "owner-not-found"
	codeDuplicateRuntime       Code = "duplicate-agent-runtime"
	codeInvalidRuntime         Code = "invalid-agent-runtime"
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
