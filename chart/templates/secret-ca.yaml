{{- /* The server fills it in. It is rendered so that it goes with the release. */}}
{{- with include "kagenti-webhook.caSecret" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ . }}
  {{- include "kagenti-webhook.metadata" $ | nindent 2 }}
type: Opaque
{{- end }}
