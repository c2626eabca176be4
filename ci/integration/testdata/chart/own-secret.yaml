tls: {existingSecret: own, caBundle: Q0E=, clientCA: Q0E=, clientNames: [kube-apiserver]}
