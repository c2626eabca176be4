{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}
  labels:
    {{- include "kagenti-webhook.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "kagenti-webhook.fullname" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "kagenti-webhook.serviceAccount" . | quote }}
    namespace: {{ include "kagenti-webhook.namespace" . | quote }}
{{- end }}
