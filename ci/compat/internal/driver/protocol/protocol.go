// Package protocol defines what the driver reads and writes: one JSON Result for each JSON Case.
package protocol

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Case is one input to the engine. With no Pod and no GitRepository, only its configuration is parsed.
type Case struct {
	Name string `json:"name"`
	// Config and Gates are the text of config.yaml and feature-gates.yaml.
	Config    string `json:"config"`
	Gates     string `json:"gates"`
	Namespace string `json:"namespace,omitempty"`

	Pod           json.RawMessage   `json:"pod,omitempty"`
	Owner         Owner             `json:"owner,omitzero"`
	AgentRuntimes []json.RawMessage `json:"agentRuntimes,omitempty"`
	Account       Account           `json:"account,omitempty"`

	GitRepository json.RawMessage `json:"gitRepository,omitempty"`
}

// Owner is the API server's answer when the engine reads the Pod's ReplicaSet or Job.
type Owner struct {
	Found      bool                   `json:"found"`
	Controller *metav1.OwnerReference `json:"controller,omitempty"`
	Error      string                 `json:"error,omitempty"`
}

// Account names an inject.AccountState.
type Account string

// The states of the workload's ServiceAccount.
const (
	AccountReady  Account = "ready"
	AccountTaken  Account = "taken"
	AccountAbsent Account = "absent"
)

// Result maps a field, such as "inject.outcome" or "explain", to what the engine gave for it.
type Result map[string]json.RawMessage

// FieldFinalPod holds the Pod with the patch of the first call applied. It is absent when there was no patch.
const FieldFinalPod = "inject.object"
