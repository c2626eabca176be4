{{- $gates := .Values.featureGates | default dict }}
{{- if and (include "kagenti-webhook.guards" .) (ne (toString $gates.envoyProxy) "false") }}
{{- $byDefault := ne (toString (((.Values.defaults).sidecars).envoyProxy).enabled) "false" }}
{{- $profile := include "kagenti-webhook.profile" . | fromYaml }}
{{ include "kagenti-webhook.boundPolicy" (list . "proxy") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "kagenti-webhook.podRules" (list "pods") | nindent 4 }}
    namespaceSelector:
      {{- include "kagenti-webhook.namespaceSelector" . | nindent 6 }}
    objectSelector:
      {{- include "kagenti-webhook.objectSelector" . | nindent 6 }}
  matchConditions:
    {{- include "kagenti-webhook.podConditions" . | nindent 4 }}
    {{- with .Values.webhook.matchConditions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  variables:
    {{- range $variable, $pod := dict "wants" "object" "wanted" "oldObject" }}
    - name: {{ $variable }}
      expression: >-
        {{ $pod }} != null
        && {{ $pod }}.metadata.?labels[?'kagenti.io/type'].orValue('') in {{ $gates.injectTools | default false | ternary "['agent', 'tool']" "['agent']" }}
        && {{ $pod }}.metadata.?labels[?'kagenti.io/inject'].orValue('') != 'disabled'
        && {{ $pod }}.metadata.?labels[?'kagenti.io/envoy-proxy-inject'].orValue('') {{ $byDefault | ternary "!= 'false'" "== 'true'" }}
    {{- end }}
    - name: init
      expression: object.spec.?initContainers.orValue([])
    # As for the engine, a container is the proxy only if it also mounts the proxy's volumes.
    - name: hasProxy
      expression: >-
        variables.init.exists(c, c.name == '{{ $profile.redirect }}')
        && (variables.init.filter(c, has(c.restartPolicy)) + object.spec.containers).exists(c,
          c.name in ['{{ join "', '" $profile.proxies }}']
          && ['{{ join "', '" $profile.proxyVolumes }}'].all(name, c.?volumeMounts.orValue([]).exists(m, m.name == name)))
  validations:
    # A Pod that lacked the proxy before this change may still be updated.
    - expression: "!variables.wants || variables.wanted || variables.hasProxy"
      message: >-
        [proxy-missing] this Pod should have the AuthBridge proxy and lacks it. Fix: set kagenti.io labels in the Pod template,
        not on a running Pod; for a new Pod, run helm kagenti doctor
{{- end }}
