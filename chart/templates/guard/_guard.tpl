{{/* "true" when the cluster has ValidatingAdmissionPolicies. */}}
{{- define "kagenti-webhook.hasPolicies" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}

{{/* "true" when the guard is wanted, and the engine's main gate is open. */}}
{{- define "kagenti-webhook.guards" -}}
{{- if and (.Values.guard).enabled (ne (toString (.Values.featureGates).globalEnabled) "false") }}true{{ end }}
{{- end }}

{{/* "true" when it also covers the mirror. */}}
{{- define "kagenti-webhook.guardsMirror" -}}
{{- if and (include "kagenti-webhook.guards" .) ((.Values.defaults).mirror).enforce }}true{{ end }}
{{- end }}

{{/* Takes the root, a suffix and an action. Starts a policy, up to its spec, with the binding that switches it on. */}}
{{- define "kagenti-webhook.boundPolicy" -}}
{{- $root := first . }}
{{- $name := print (include "kagenti-webhook.fullname" $root) "-" (index . 1) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "kagenti-webhook.labels" $root | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [{{ last . | default "deny" | title }}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "kagenti-webhook.labels" $root | nindent 4 }}
{{- end }}

{{/* Takes a suffix and a platform. Gives the suffix of that platform's copy of a policy. */}}
{{- define "kagenti-webhook.policySuffix" -}}
{{ first . }}{{ if ne (last .) "kagenti" }}-{{ last . }}{{ end }}
{{- end }}

{{/* Takes the resources. */}}
{{- define "kagenti-webhook.podRules" -}}
resourceRules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: {{ toJson . }}
    operations: [CREATE, UPDATE]
    scope: Namespaced
matchPolicy: Equivalent
{{- end }}

{{/* Nothing that is being deleted is judged, so that finalizers can always be removed. */}}
{{- define "kagenti-webhook.podConditions" -}}
- name: kagenti.io/not-being-deleted
  expression: "!has(object.metadata.deletionTimestamp)"
- name: kagenti.io/not-static
  expression: "!has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations)"
{{- end }}

{{/* The variables and validation that hold a Pod's new images to the mirror. */}}
{{- define "kagenti-webhook.imageValidation" -}}
{{- $mirror := .Values.defaults.mirror }}
{{- $prefixes := concat ($mirror.keep | default list) (list $mirror.registry) }}
{{- range $mirror.rules }}{{ $prefixes = append $prefixes .to }}{{ end }}
{{- $patterns := list }}
{{- range compact $prefixes }}
  {{- /* A prefix with a path may be a whole repository. After a bare host, a colon starts a port. */}}
  {{- $patterns = append $patterns (print (regexQuoteMeta .) (contains "/" . | ternary "([/:@]|$)" "/")) }}
{{- end -}}
variables:
  {{- range $variable, $pod := dict "images" "object" "oldImages" "oldObject" }}
  - name: {{ $variable }}
    expression: >-
      {{ $pod }} == null ? [] : {{ $pod }}.spec.containers.map(c, c.image)
      + {{ $pod }}.spec.?initContainers.orValue([]).map(c, c.image)
      + {{ $pod }}.spec.?ephemeralContainers.orValue([]).map(c, c.image)
      + {{ $pod }}.spec.?volumes.orValue([]).filter(v, has(dyn(v).image)).map(v, dyn(v).image.reference)
  {{- end }}
  # A name without a registry is one on Docker Hub, and a name there without a user is one under library/.
  - name: outside
    expression: >-
      variables.images.filter(i, !(i in variables.oldImages) && ![i]
        .map(name, name.matches('^([^/]*[.:A-Z][^/]*|localhost)/') ? name : 'docker.io/' + name)
        .map(name, name.startsWith('index.docker.io/') ? name.substring(size('index.')) : name)
        .map(name, name.matches('^docker[.]io/[^/]*$') ? name.replace('/', '/library/') : name)
        .exists(name, name.matches(r'^({{ join "|" $patterns }})')))
validations:
  - expression: size(variables.outside) == 0
    messageExpression: >-
      '[outside-mirror] image ' + string(variables.outside[0]) + ' is not in the mirror. Fix: name its copy there, as helm kagenti images lists it, or add it to {{ include "kagenti-webhook.valuesPrefix" $ }}defaults.mirror.keep'
{{- end }}
