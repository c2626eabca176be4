{{- if .Values.certManager.enabled }}
{{- $name := include "kagenti-webhook.fullname" . }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "kagenti-webhook.tlsSecret" . }}
  dnsNames:
    - {{ $name }}.{{ include "kagenti-webhook.namespace" . }}.svc
  duration: {{ .Values.tls.leafLifetime }}
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  issuerRef:
    {{- if .Values.certManager.issuer.create }}
    kind: Issuer
    name: {{ $name }}-root
    {{- else }}
    kind: {{ .Values.certManager.issuer.kind | default "Issuer" }}
    name: {{ .Values.certManager.issuer.name | quote }}
    {{- end }}
{{- end }}
