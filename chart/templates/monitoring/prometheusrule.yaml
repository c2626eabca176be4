{{- if and (or .Values.metrics.enabled (.Values.metrics.podMonitor).enabled) (.Values.metrics.prometheusRule).enabled }}
{{- $name := include "kagenti-webhook.fullname" . }}
{{- $namespace := include "kagenti-webhook.namespace" . }}
{{- $ours := printf `job="%s-metrics",namespace="%s"` $name $namespace }}
{{- $runbook := print (include "kagenti-webhook.manual" .) "/monitoring.md#kagentiwebhook" }}
{{- $proxyRunbook := print (include "kagenti-webhook.manual" .) "/monitoring.md#kagentiproxy" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  {{- include "kagenti-webhook.metadataWith" (list . .Values.metrics.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    {{- if .Values.metrics.enabled }}
    - name: {{ $name }}
      rules:
        - alert: KagentiWebhookDown
          expr: absent(up{ {{- $ours -}} } == 1)
          for: 2m
          labels: {severity: critical, namespace: {{ quote $namespace }}}
          annotations:
            summary: No kagenti-webhook replica is up, so agent Pods cannot be injected.
            runbook_url: {{ $runbook }}down
        - alert: KagentiWebhookNotReady
          expr: max(kagenti_webhook_ready{ {{- $ours -}} }) == 0
          for: 2m
          labels: {severity: critical, namespace: {{ quote $namespace }}}
          annotations:
            summary: No kagenti-webhook replica is ready, so agent Pods cannot be injected.
            runbook_url: {{ $runbook }}notready
        - alert: KagentiWebhookReplicaNotReady
          expr: >-
            kagenti_webhook_ready{ {{- $ours -}} } == 0
            and on () max(kagenti_webhook_ready{ {{- $ours -}} }) == 1
          for: 5m
          labels: {severity: warning, namespace: {{ quote $namespace }}}
          annotations:
            summary: A kagenti-webhook replica is running but not ready.
            runbook_url: {{ $runbook }}replicanotready
        - alert: KagentiWebhookAPIServerUnreachable
          expr: kagenti_webhook_api_server_reachable{ {{- $ours -}} } == 0
          for: 2m
          labels: {severity: warning, namespace: {{ quote $namespace }}}
          annotations:
            summary: A kagenti-webhook replica cannot reach the API server.
            runbook_url: {{ $runbook }}apiserverunreachable
        - alert: KagentiWebhookWatchFailing
          expr: >-
            min by (resource) (kagenti_webhook_watch_up{ {{- $ours -}} }
            and on (instance) kagenti_webhook_api_server_reachable{ {{- $ours -}} } == 1) == 0
          for: 5m
          labels: {severity: warning, namespace: {{ quote $namespace }}}
          annotations:
            summary: kagenti-webhook cannot watch a resource, so its data is stale or missing.
            runbook_url: {{ $runbook }}watchfailing
        - alert: KagentiWebhookAgentRuntimesOverLimit
          expr: max by (resource) (kagenti_webhook_namespaces_over_agent_runtime_limit{ {{- $ours -}} }) > 0
          for: 5m
          labels: {severity: warning, namespace: {{ quote $namespace }}}
          annotations:
            summary: A namespace's AgentRuntimes do not fit in kagenti-webhook's memory, so its agent Pods are denied.
            runbook_url: {{ $runbook }}agentruntimesoverlimit
        - alert: KagentiWebhookErrors
          expr: sum by (code) (rate(kagenti_webhook_admissions_total{ {{- $ours }},result="error"}[5m])) > 0
          for: 10m
          labels: {severity: warning, namespace: {{ quote $namespace }}}
          annotations:
            summary: kagenti-webhook keeps answering with errors, so agent Pods are not created.
            runbook_url: {{ $runbook }}errors
        - alert: KagentiWebhookSlow
          expr: histogram_quantile(0.99, sum by (le) (rate(kagenti_webhook_admission_duration_seconds_bucket{ {{- $ours -}} }[5m]))) > 1
          for: 10m
          labels: {severity: warning, namespace: {{ quote $namespace }}}
          annotations:
            summary: At least 1% of kagenti-webhook's admissions take over a second.
            runbook_url: {{ $runbook }}slow
        - alert: KagentiWebhookCertificateExpiring
          expr: >-
            (kagenti_webhook_certificate_expiry_timestamp_seconds{ {{- $ours -}} } - time())
            / (kagenti_webhook_certificate_expiry_timestamp_seconds{ {{- $ours -}} } - kagenti_webhook_certificate_start_timestamp_seconds{ {{- $ours -}} })
            < 0.15
          for: 10m
          labels: {severity: warning, namespace: {{ quote $namespace }}}
          annotations:
            summary: A kagenti-webhook certificate has missed its renewal, and is in the last 15% of its life.
            runbook_url: {{ $runbook }}certificateexpiring
        - alert: KagentiWebhookBundleStale
          expr: max(kagenti_webhook_ca_bundle_synced{ {{- $ours -}} }) == 0
          for: 2m
          labels: {severity: critical, namespace: {{ quote $namespace }}}
          annotations:
            summary: caBundle does not hold the built-in CA, and kagenti-webhook cannot correct it.
            runbook_url: {{ $runbook }}bundlestale
        - alert: KagentiWebhookReloadFailing
          expr: min by (file) (kagenti_webhook_config_valid{ {{- $ours -}} }) == 0
          for: 5m
          labels: {severity: warning, namespace: {{ quote $namespace }}}
          annotations:
            summary: kagenti-webhook rejects its new configuration, and keeps injecting with an earlier one.
            runbook_url: {{ $runbook }}reloadfailing
    {{- end }}
    - name: {{ $name }}-proxies
      rules:
        - alert: KagentiProxyNoKeys
          expr: max by (namespace, pod) (kagenti_proxy_keys) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: An agent's proxy has no signing keys, so it is not ready and accepts no token.
            runbook_url: {{ $proxyRunbook }}nokeys
        - alert: KagentiProxyKeysStale
          expr: max by (namespace, pod) (kagenti_proxy_keys_age_seconds and kagenti_proxy_keys > 0) > 600
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: An agent's proxy cannot refresh its signing keys, so it misses new keys and trusts withdrawn ones.
            runbook_url: {{ $proxyRunbook }}keysstale
        - alert: KagentiProxyAppUnreachable
          expr: sum by (namespace, pod) (rate(kagenti_proxy_requests_total{reason="app-unreachable"}[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: An agent's proxy keeps answering 502, because it gets no answer from the app.
            runbook_url: {{ $proxyRunbook }}appunreachable
        - alert: KagentiProxyOverloaded
          expr: sum by (namespace, pod) (rate(kagenti_proxy_requests_total{reason="overloaded"}[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: An agent's proxy keeps answering 503 to valid requests, because it has no memory for more.
            runbook_url: {{ $proxyRunbook }}overloaded
{{- end }}
