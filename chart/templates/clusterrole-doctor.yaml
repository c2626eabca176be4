{{- /*
When the doctor reads another kind, add it to the first role. A right with which its holder could gain more rights
goes in the second. docs/plugin.md describes both.
*/}}
{{- if and .Values.rbac.create (.Values.rbac.doctorRole).create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}-doctor
  labels:
    {{- include "kagenti-webhook.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources:
      - configmaps
      - events
      - limitranges
      - namespaces
      - nodes
      - pods
      - replicationcontrollers
      - serviceaccounts
      - services
    verbs: [get, list]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingwebhookconfigurations
      - validatingadmissionpolicybindings
      - validatingwebhookconfigurations
    verbs: [get, list]
  - apiGroups: [agent.kagenti.dev, agent.rossoctl.dev]
    resources: [agentruntimes]
    verbs: [get, list]
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers]
    verbs: [get, list]
  # For the API server's counts of failed webhook calls.
  - nonResourceURLs: [/metrics]
    verbs: [get]
  # To ask whether the server has the permissions that it needs. A review stores nothing.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# Bound across the cluster, this role is as powerful as cluster-admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}-doctor-privileged
  labels:
    {{- include "kagenti-webhook.labels" . | nindent 4 }}
rules:
  # For Helm's release records, serving certificates, and the Secrets that sidecars mount.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list]
  # For the dry-run Pods. RBAC cannot limit a right to dry runs.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # For a TLS handshake with each replica of a webhook. A port-forward over WebSockets needs get.
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  # To call each agent without a token, and to read its proxy's status. It also reaches Pods past a NetworkPolicy.
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get]
{{- end }}
