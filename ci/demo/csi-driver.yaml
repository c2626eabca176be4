# Stands in for SPIRE's CSI driver on a control plane that has no node to run it.
# The doctor's integration tests apply it for the classic profile.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: csi.spiffe.io
spec:
  attachRequired: false
  volumeLifecycleModes: [Ephemeral]
