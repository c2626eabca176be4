# The AgentRuntimes of team1/weather-agent and team1/weather-tool are those in docs/examples/keycloak-agent-and-tool.yaml.
---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: travel-agent, namespace: team1}
spec:
  type: agent
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: travel-agent}
  auth:
    outbound:
      - destination: {host: weather-tool}
        audiences: [team1/weather-tool]
        scopes: [weather-tool]
---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: report-agent, namespace: team1}
spec:
  type: agent
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: report-agent}
  auth:
    outbound:
      - destination: {host: weather-tool}
        audiences: [team1/weather-tool]
        scopes: [weather-tool]
---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: url-agent, namespace: team1}
spec:
  type: agent
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: url-agent}
  auth:
    outbound:
      - destination: {host: weather-tool}
        audiences: [$TOOL_URL]
        scopes: [weather-mcp]
---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: weather-agent, namespace: no-issuer}
spec:
  type: agent
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: weather-agent}
  auth:
    outbound:
      - destination: {host: weather-tool}
        audiences: [no-issuer/weather-tool]
---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: travel-agent, namespace: no-issuer}
spec:
  type: agent
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: travel-agent}
  auth:
    outbound:
      - destination: {host: weather-tool}
        audiences: [no-issuer/weather-tool]
---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: weather-tool, namespace: no-issuer}
spec:
  type: tool
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: weather-tool}
  auth:
    inbound:
      allow:
        - serviceAccounts: [no-issuer/weather-agent]
---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: weather-agent, namespace: oidc-provider}
spec:
  type: agent
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: weather-agent}
  auth:
    inbound:
      audiences: [https://weather-agent.example]
    outbound:
      - destination: {host: weather-tool}
        audiences: [$TOOL_URL]
        scopes: [weather]
---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: weather-tool, namespace: oidc-provider}
spec:
  type: tool
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: weather-tool}
  auth:
    inbound:
      publicURL: $TOOL_URL
      allow:
        - clients: [oidc-provider/weather-agent, mcp-client]
          scopes: [weather]
