{{- /*
This is rendered even beside priorityClassName. If the upgrade that sets that value fails,
the old ReplicaSet still needs this class to replace its Pods.
*/}}
{{- with include "kagenti-webhook.priorityClass" . }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ . }}
  labels:
    {{- include "kagenti-webhook.labels" $ | nindent 4 }}
description: For the kagenti-webhook server, without which no agent Pod can start.
{{- /* Kubernetes lets neither field change, so other settings would need a class with another name. */}}
value: 1000000000
preemptionPolicy: PreemptLowerPriority
{{- end }}
