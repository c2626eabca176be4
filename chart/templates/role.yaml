{{- if and .Values.rbac.create (include "kagenti-webhook.caSecret" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
rules:
  # With a name, create allows only a server-side apply of this one Secret.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "kagenti-webhook.caSecret" . }}]
    verbs: [get, list, watch, create, update, patch]
{{- end }}
