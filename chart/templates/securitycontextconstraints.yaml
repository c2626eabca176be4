{{- with (.Values.openshift).agentNamespaces }}
{{- $defaults := $.Values.defaults | default dict }}
{{- /* One SCC serves all these namespaces, so it allows what any override in them needs. */}}
{{- $usesIptables := ne (toString ($defaults.proxy).capture) "port" }}
{{- range $override := $defaults.overrides }}
  {{- range $override.namespaces }}
    {{- if has . $.Values.openshift.agentNamespaces }}
      {{- $usesIptables = or $usesIptables (eq (toString ($override.proxy).capture) "iptables") }}
    {{- end }}
  {{- end }}
{{- end }}
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: {{ include "kagenti-webhook.fullname" $ }}-agents
  labels:
    {{- include "kagenti-webhook.labels" $ | nindent 4 }}
groups:
  {{- range . }}
  - system:serviceaccounts:{{ . }}
  {{- end }}
{{- if not $usesIptables }}
# Capture port is chosen to keep privileges out of these namespaces, and a Pod's author cannot undo that:
# OpenShift rejects a Pod annotated kagenti.io/capture: iptables. To allow both captures, leave
# defaults.proxy.capture at iptables, and annotate the Pods that use port.
allowedCapabilities: []
runAsUser: {type: MustRunAsRange}
{{- else }}
# proxy-init runs as root with this capability. A Pod annotated kagenti.io/capture: port needs neither, and fits too.
allowedCapabilities: [NET_ADMIN]
runAsUser: {type: RunAsAny}
{{- end }}
# The sidecars need no group of their own, so only defaults.fsGroup calls for one outside the namespace's range.
fsGroup: {type: {{ kindIs "invalid" $defaults.fsGroup | ternary "MustRunAs" "RunAsAny" }}}
supplementalGroups: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
seccompProfiles: [runtime/default]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected, secret]
allowPrivilegedContainer: false
allowPrivilegeEscalation: false
allowHostDirVolumePlugin: false
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
readOnlyRootFilesystem: false
{{- end }}
