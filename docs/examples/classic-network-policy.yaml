# For the classic profile: lets callers reach only the app's port, so that the proxy's port 9090 is closed.
# NetworkPolicies add up, so no other policy may open that port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agents-app-port-only
spec:
  podSelector:
    matchExpressions:
      - {key: kagenti.io/type, operator: In, values: [agent, tool]}
  policyTypes: [Ingress]
  ingress:
    - ports:
        # List the ports of your agents and tools here.
        - {protocol: TCP, port: 8000}
