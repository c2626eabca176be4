{{- if include "kagenti-webhook.guards" . }}
{{- range $platform := include "kagenti-webhook.platforms" . | fromJsonArray }}
---
{{ include "kagenti-webhook.boundPolicy" (list $ (include "kagenti-webhook.policySuffix" (list "proxy" $platform)) $.Values.guard.action) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "kagenti-webhook.podRules" (list "pods") | nindent 4 }}
    namespaceSelector:
      {{- include "kagenti-webhook.namespaceSelector" (list $ $platform) | nindent 6 }}
    objectSelector:
      {{- include "kagenti-webhook.objectSelector" (list $ $platform) | nindent 6 }}
  matchConditions:
    {{- include "kagenti-webhook.podConditions" $ | nindent 4 }}
    {{- with $.Values.webhook.matchConditions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  variables:
    {{- range $variable, $pod := dict "wants" "object" "wanted" "oldObject" }}
    - name: {{ $variable }}
      expression: |-
        {{- include "kagenti-webhook.wantsProxy" (dict "root" $ "pod" $pod) | nindent 8 }}
    {{- end }}
    - name: runOnce
      expression: object.spec.?initContainers.orValue([]).filter(c, c.?restartPolicy.orValue('') != 'Always')
    - name: longRunning
      expression: object.spec.?initContainers.orValue([]).filter(c, c.?restartPolicy.orValue('') == 'Always') + object.spec.containers
    # As in the engine, a name is not enough: a container must also have the sidecar's volume or variables.
    # Under capture port, proxy-init only installs the program for hooks, and has neither variable.
    - name: redirects
      expression: >-
        variables.runOnce.filter(c, c.name == 'proxy-init'
        && ['INBOUND_PROXY_PORT', 'OPEN_PORTS'].all(name, c.?env.orValue([]).exists(e, e.name == name)))
    - name: proxies
      expression: >-
        variables.longRunning.filter(c, c.name == 'authbridge-proxy'
        && (size(variables.redirects) > 0 || c.?env.orValue([]).exists(e, e.name == 'KAGENTI_PORT_CAPTURE')))
    # A proxy has the variable of builtin or the mount of proxy-sidecar, and never both.
    - name: configVariables
      expression: >-
        size(variables.proxies) == 0 ? []
        : variables.proxies[0].?env.orValue([]).filter(e, e.name == '{{ include "kagenti-webhook.proxyConfigVariable" $ }}')
    - name: mountsConfig
      expression: variables.proxies.exists(c, c.?volumeMounts.orValue([]).exists(m, m.name == 'kagenti-authbridge-config'))
    # With valueFrom, the configuration could change outside the Pod.
    - name: hasBuiltinProxy
      expression: >-
        size(variables.configVariables) > 0 && !variables.mountsConfig
        && variables.configVariables.all(e, e.?value.orValue('') != '')
    - name: hasProxySidecar
      expression: size(variables.configVariables) == 0 && variables.mountsConfig
    # Any other volume of this name would give proxy-sidecar a configuration that the webhook did not write.
    - name: hasConfigVolume
      expression: >-
        object.spec.?volumes.orValue([]).exists(v, v.name == 'kagenti-authbridge-config'
        && v.?downwardAPI.?items.orValue([]).map(i, [i.path, i.?fieldRef.?fieldPath.orValue('')])
        == [['config.yaml', "metadata.annotations['{{ include "kagenti-webhook.proxyConfigAnnotation" $ }}']"]])
    # The engine tells the redirect of a mesh's user. These are the variables that the Pod's meshes call for.
    - name: meshVariables
      expression: >-
        variables.longRunning.filter(c, c.name == 'istio-proxy'
        && (c.image == 'auto' || c.?env.orValue([]).exists(e, e.name == 'PILOT_CERT_PROVIDER'))).map(c, 'ISTIO_UID')
        + variables.longRunning.filter(c, c.name == 'linkerd-proxy'
        && c.?env.orValue([]).exists(e, e.name == 'LINKERD2_PROXY_INBOUND_LISTEN_ADDR')).map(c, 'LINKERD_UID')
    - name: hasUncheckedMesh
      expression: >-
        variables.longRunning.exists(c, c.name == 'kuma-sidecar' || c.name.startsWith('consul-dataplane'))
        || !variables.proxies[0].?env.orValue([]).exists(e, e.name == 'KAGENTI_PORT_CAPTURE')
        && variables.meshVariables.exists(name, !variables.redirects[0].env.exists(e, e.name == name))
  validations:
    # A Pod that lacked the proxy before this change may still be updated.
    - expression: >-
        !variables.wants || variables.wanted
        || variables.hasBuiltinProxy || variables.hasProxySidecar && variables.hasConfigVolume
      message: >-
        [proxy-missing] this Pod should have the proxy and lacks it. Fix: set {{ $platform }}.io labels in the Pod template,
        not on a running Pod; for a new Pod, run helm kagenti doctor
    - expression: "!variables.wants || variables.wanted || size(variables.proxies) == 0 || !variables.hasUncheckedMesh"
      message: >-
        [mesh-unsupported] a mesh's sidecar was added after the webhook's last call, so the proxy is not set up for it.
        Fix: set {{ include "kagenti-webhook.valuesPrefix" $ }}webhook.reinvocationPolicy to IfNeeded, and run helm kagenti doctor
{{- end }}
{{- end }}
