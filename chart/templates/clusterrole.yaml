{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}
  labels:
    {{- include "kagenti-webhook.labels" . | nindent 4 }}
rules:
  - apiGroups: [agent.kagenti.dev]
    resources: [agentruntimes]
    verbs: [list, watch]
  {{- if (.Values.rossoctl).enabled }}
  - apiGroups: [agent.rossoctl.dev]
    resources: [agentruntimes]
    verbs: [list, watch]
  {{- end }}
  # To find the workload behind a Pod, whose controller may be a ReplicaSet, a Job or another Pod.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  {{- if (.Values.identity).createServiceAccounts }}
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch, create]
  {{- end }}
  # The built-in CA keeps caBundle current, and helm test reads it.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ include "kagenti-webhook.fullname" . }}]
    verbs: [get{{ if include "kagenti-webhook.caSecret" . }}, list, watch, patch{{ end }}]
{{- end }}
