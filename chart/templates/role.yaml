{{- if .Values.rbac.create }}
{{- $name := include "kagenti-webhook.fullname" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
rules:
  # A mounted ConfigMap lags by a minute or more, so the server also watches its own two.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-defaults, {{ $name }}-feature-gates]
    verbs: [list, watch]
  {{- with include "kagenti-webhook.caSecret" . }}
  # With a name, create allows only a server-side apply of this one Secret.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ . }}]
    verbs: [get, list, watch, create, update, patch]
  {{- end }}
{{- end }}
