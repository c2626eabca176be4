{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "kagenti-webhook.fullname" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "kagenti-webhook.serviceAccount" . | quote }}
    namespace: {{ include "kagenti-webhook.namespace" . | quote }}
{{- end }}
