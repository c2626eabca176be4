{{- /*
These policies deny the edits of a running Pod that would turn its token check off.
A running proxy outlives its Pod's labels, the feature gates and the selectors, and it serves while
its Pod is being deleted. So they depend on none of those, and know the Pod by its proxy's configuration:
the annotation of proxy-sidecar, or the variable of the built-in proxy.
*/}}
{{- if and (ne (toString (.Values.guard).lockRunningPods) "false") (include "kagenti-webhook.hasPolicies" .) }}
{{- $annotation := include "kagenti-webhook.proxyConfigAnnotation" . }}
{{- $prefix := include "kagenti-webhook.valuesPrefix" . }}
{{ include "kagenti-webhook.boundPolicy" (list . "proxy-config" "deny") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        # An update of the status can change annotations too.
        resources: [pods, pods/status, pods/ephemeralcontainers]
        operations: [UPDATE]
        scope: Namespaced
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ include "kagenti-webhook.alwaysExcludedNamespaces" . }}
  matchConditions:
    - name: kagenti.io/has-proxy-config
      expression: >-
        oldObject.metadata.?annotations[?'{{ $annotation }}'].hasValue()
        || (oldObject.spec.?initContainers.orValue([]) + oldObject.spec.containers).exists(c, c.name == 'authbridge-proxy'
        && c.?env.orValue([]).exists(e, e.name == '{{ include "kagenti-webhook.proxyConfigVariable" . }}'))
  variables:
    {{- range $variable, $pod := dict "images" "object" "oldImages" "oldObject" }}
    - name: {{ $variable }}
      expression: >-
        ({{ $pod }}.spec.?initContainers.orValue([]) + {{ $pod }}.spec.containers)
        .filter(c, c.name in ['proxy-init', 'authbridge-proxy']).map(c, c.image)
    {{- end }}
    - name: newEphemeralContainers
      expression: >-
        object.spec.?ephemeralContainers.orValue([])
        .filter(c, !oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name))
  validations:
    # proxy-sidecar reloads its configuration from this annotation. Kubernetes itself keeps a variable from changing.
    - expression: >-
        !oldObject.metadata.?annotations[?'{{ $annotation }}'].hasValue()
        || object.metadata.?annotations[?'{{ $annotation }}']
        == oldObject.metadata.?annotations[?'{{ $annotation }}']
      message: >-
        [proxy-config-changed] annotation {{ $annotation }} configures the running proxy, and cannot be changed or removed.
        Fix: leave it as it is; to reconfigure the proxy, change {{ $prefix }}defaults.auth or the Pod template, and restart the workload
    - expression: variables.images == variables.oldImages
      message: >-
        [proxy-image-changed] the images of authbridge-proxy and proxy-init cannot be changed in an existing Pod.
        Fix: leave them as they are; to use other images, change {{ $prefix }}defaults.images, and restart the workload
    # Container runtimes accept a capability in any letter case, and some accept it with CAP_.
    - expression: >-
        !variables.newEphemeralContainers.exists(c,
        c.?targetContainerName.orValue('') == 'authbridge-proxy'
        || c.?securityContext.?privileged.orValue(false)
        || c.?securityContext.?capabilities.?add.orValue([]).exists(name, name.matches('(?i)^(CAP_)?(ALL|NET_ADMIN|SYS_ADMIN)$')))
      message: >-
        [privileged-debug-container] an ephemeral container that is privileged, has NET_ADMIN or SYS_ADMIN, or targets
        authbridge-proxy could turn the token check off. Fix: use kubectl debug with --profile=general and another target
---
{{ include "kagenti-webhook.boundPolicy" (list . "proxy-binding" "deny") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # The API server copies a Binding's annotations to its Pod. A policy sees only the Binding.
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [bindings, pods/binding]
        operations: [CREATE]
        scope: Namespaced
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ include "kagenti-webhook.alwaysExcludedNamespaces" . }}
  matchConditions:
    - name: kagenti.io/has-proxy-config
      expression: "has(object.metadata.annotations) && '{{ $annotation }}' in object.metadata.annotations"
  validations:
    - expression: >-
        request.userInfo.username in {{ (.Values.guard).trustedSchedulers | default list | toJson }}
      message: >-
        [proxy-config-changed] annotation {{ $annotation }} configures the proxy, and a Binding cannot set it.
        Fix: leave it out; if a scheduler only copies it from the Pod, add that scheduler's user to {{ $prefix }}guard.trustedSchedulers
{{- end }}
