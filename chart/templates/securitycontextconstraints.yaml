{{- with (.Values.openshift).agentNamespaces }}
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
# proxy-init runs as root with these two, and the proxy under a fixed user.
allowedCapabilities: [NET_ADMIN, NET_RAW]
runAsUser: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
seccompProfiles: [runtime/default]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, persistentVolumeClaim, projected, secret]
allowPrivilegedContainer: false
allowPrivilegeEscalation: false
allowHostDirVolumePlugin: false
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
readOnlyRootFilesystem: false
{{- end }}
