{{- $name := include "kagenti-webhook.fullname" . }}
{{- $tlsSecret := include "kagenti-webhook.tlsSecret" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount | int }}
  {{- /* A ready Pod takes a moment more to reach the Service on every node. */}}
  minReadySeconds: 3
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- /* On the host's network, a second server does not fit beside the first. */}}
      maxSurge: {{ .Values.hostNetwork | default false | ternary 0 1 }}
      maxUnavailable: {{ .Values.hostNetwork | default false | ternary 1 0 }}
  selector:
    matchLabels:
      {{- include "kagenti-webhook.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "kagenti-webhook.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- include "kagenti-webhook.podAnnotations" . | fromJson | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "kagenti-webhook.serviceAccount" . | quote }}
      automountServiceAccountToken: true
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 20 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.priorityClassName | default (include "kagenti-webhook.priorityClass" .) }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- include "kagenti-webhook.podPlacement" . | trim | nindent 6 }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "kagenti-webhook.selectorLabels" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: webhook
          image: {{ include "kagenti-webhook.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --config-path=/etc/kagenti/defaults/config.yaml
            - --feature-gates-path=/etc/kagenti/feature-gates/feature-gates.yaml
            - --fallback-config-path=/etc/kagenti/fallback/config.yaml
            - --fallback-feature-gates-path=/etc/kagenti/fallback/feature-gates.yaml
            - --config-map=$(POD_NAMESPACE)/{{ $name }}-defaults
            - --feature-gates-map=$(POD_NAMESPACE)/{{ $name }}-feature-gates
            - --webhook-bind-address=:{{ .Values.webhook.port }}
            - --health-probe-bind-address=:{{ .Values.healthPort }}
            - --metrics-bind-address={{ if .Values.metrics.enabled }}:{{ .Values.metrics.port }}{{ else }}0{{ end }}
            {{- if .Values.metrics.secure }}
            - --metrics-secure
            {{- end }}
            - --webhook-configuration={{ $name }}
            {{- if $tlsSecret }}
            - --webhook-cert-path=/etc/kagenti/tls
            {{- else }}
            - --ca-secret=$(POD_NAMESPACE)/{{ include "kagenti-webhook.caSecret" . }}
            {{- if not .Values.webhook.enabled }}
            - --webhook-configuration-optional
            {{- end }}
            - --ca-lifetime={{ .Values.tls.caLifetime }}
            - --leaf-lifetime={{ .Values.tls.leafLifetime }}
            - --ca-overlap={{ .Values.tls.caOverlap }}
            {{- end }}
            {{- if .Values.tls.clientCA }}
            - --client-ca-path=/etc/kagenti/client-ca/ca.crt
            {{- range .Values.tls.clientNames }}
            - {{ print "--client-name=" . | quote }}
            {{- end }}
            {{- end }}
            {{- if (.Values.rossoctl).enabled }}
            - --rossoctl
            {{- end }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds | int }}s
            - --log-level={{ .Values.logLevel }}
          env:
            {{- /* Kustomize may move the rendered objects to another namespace. */}}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            {{- /* The server sets GOMEMLIMIT somewhat below this. Without a limit, it is the node's allocatable memory. */}}
            - name: CONTAINER_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
          ports:
            - {name: webhook, containerPort: {{ .Values.webhook.port }}, protocol: TCP}
            - {name: health, containerPort: {{ .Values.healthPort }}, protocol: TCP}
            {{- if .Values.metrics.enabled }}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}, protocol: TCP}
            {{- end }}
          {{- range $field := list "livenessProbe" "readinessProbe" "resources" "securityContext" }}
          {{- with get $.Values $field }}
          {{ $field }}:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- end }}
          {{- /* So that kubectl describe, and the doctor, can say why a server stopped. */}}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: defaults, mountPath: /etc/kagenti/defaults, readOnly: true}
            - {name: feature-gates, mountPath: /etc/kagenti/feature-gates, readOnly: true}
            - {name: fallback, mountPath: /etc/kagenti/fallback, readOnly: true}
            {{- if $tlsSecret }}
            - {name: tls, mountPath: /etc/kagenti/tls, readOnly: true}
            {{- end }}
            {{- if .Values.tls.clientCA }}
            - {name: client-ca, mountPath: /etc/kagenti/client-ca, readOnly: true}
            {{- end }}
      volumes:
        - name: defaults
          configMap:
            name: {{ $name }}-defaults
        - name: feature-gates
          configMap:
            name: {{ $name }}-feature-gates
        - name: fallback
          downwardAPI:
            items:
              - path: config.yaml
                fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['kagenti.io/fallback-config']"}
              - path: feature-gates.yaml
                fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['kagenti.io/fallback-feature-gates']"}
        {{- if $tlsSecret }}
        - name: tls
          secret:
            secretName: {{ quote $tlsSecret }}
        {{- end }}
        {{- if .Values.tls.clientCA }}
        - name: client-ca
          configMap:
            name: {{ $name }}-client-ca
        {{- end }}
