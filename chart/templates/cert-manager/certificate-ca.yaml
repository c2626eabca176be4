{{- /* A separate CA keeps caBundle the same when the serving certificate is renewed. */}}
{{- if and .Values.certManager.enabled .Values.certManager.issuer.create }}
{{- $name := print (include "kagenti-webhook.fullname" .) "-root" }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}
  secretName: {{ $name }}
  duration: {{ .Values.tls.caLifetime }}
  privateKey:
    algorithm: ECDSA
    size: 256
    # With the same key and name, a renewed CA still verifies the certificate in use.
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: {{ include "kagenti-webhook.issuer" . | quote }}
{{- end }}
