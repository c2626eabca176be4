# An agent that calls an MCP tool on behalf of its user, with the realm in keycloak-realm.json as the issuer.
# The agent needs the Secret weather-agent. docs/issuer.md has the steps.
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: weather-agent, namespace: team1}
spec:
  type: agent
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: weather-agent}
  auth:
    outbound:
      - destination: {host: weather-tool}
        # This is the tool's client ID. Keycloak grants that audience only through the scope.
        audiences: [team1/weather-tool]
        scopes: [weather-tool]
---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: weather-tool, namespace: team1}
spec:
  type: tool
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: weather-tool}
  auth:
    inbound:
      # The mapper of the realm's scope weather-mcp must hold exactly this URL.
      publicURL: https://weather.example.com/mcp
      allow:
        # These agents may call for a user who has the role.
        - clients: [team1/weather-agent, team1/report-agent]
          claims: {realm_access.roles: [weather-user]}
        # This MCP client may call as itself.
        - clients: [mcp-client]
          scopes: [weather-mcp]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: weather-agent, namespace: team1}
spec:
  selector:
    matchLabels: {app: weather-agent}
  template:
    metadata:
      labels: {app: weather-agent, kagenti.io/type: agent}
      annotations:
        kagenti.io/keycloak-client-credentials-secret-name: weather-agent
        kagenti.io/require-auth: "true"
    spec:
      # These apps ignore SIGTERM.
      terminationGracePeriodSeconds: 1
      containers:
        - name: agent
          image: python:3.13-alpine
          command:
            - python3
            - -c
            - |
              import json
              from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
              from urllib.error import HTTPError
              from urllib.request import Request, urlopen

              def ask_tool(authorization):
                  call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "forecast"}}
                  # The app passes on its caller's token, and the proxy exchanges it.
                  headers = {"Authorization": authorization, "Content-Type": "application/json"}
                  request = Request("http://weather-tool:8000/mcp", json.dumps(call).encode(), headers)
                  try:
                      with urlopen(request) as response:
                          return 200, json.load(response)["result"]["content"][0]["text"]
                  except HTTPError as refusal:
                      return refusal.code, refusal.read().decode().strip()

              class Agent(BaseHTTPRequestHandler):
                  def do_GET(self):
                      if self.path != "/ask":
                          return self.send_error(404)
                      status, text = ask_tool(self.headers["Authorization"])
                      self.send_response(status)
                      self.end_headers()
                      self.wfile.write(f"{text}\n".encode())

              ThreadingHTTPServer(("", 8000), Agent).serve_forever()
          ports:
            - containerPort: 8000
          readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: weather-tool, namespace: team1}
spec:
  selector:
    matchLabels: {app: weather-tool}
  template:
    metadata:
      labels: {app: weather-tool, kagenti.io/type: tool}
      annotations: {kagenti.io/require-auth: "true"}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        # This is a stateless MCP server over streamable HTTP, with one tool.
        - name: tool
          image: python:3.13-alpine
          command:
            - python3
            - -c
            - |
              import json
              from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

              def answer(message, client):
                  match message:
                      case {"method": "initialize"}:
                          return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
                                             "serverInfo": {"name": "weather-tool", "version": "1.0"}}}
                      case {"method": "ping"}:
                          return {"result": {}}
                      case {"method": "tools/list"}:
                          return {"result": {"tools": [{"name": "forecast", "inputSchema": {"type": "object"}}]}}
                      case {"method": "tools/call", "params": {"name": "forecast"}}:
                          return {"result": {"content": [{"type": "text", "text": f"Sunny, for {client}"}]}}
                      case {"method": "tools/call"}:
                          return {"error": {"code": -32602, "message": "Unknown tool"}}
                  return {"error": {"code": -32601, "message": "Method not found"}}

              class Tool(BaseHTTPRequestHandler):
                  def do_GET(self):
                      self.send_error(405 if self.path == "/mcp" else 404)

                  def do_POST(self):
                      if self.path != "/mcp":
                          return self.send_error(404)
                      message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                      if "id" not in message:  # A notification gets no answer.
                          self.send_response(202)
                          return self.end_headers()
                      # The proxy sets this header from the token that it has checked.
                      reply = answer(message, self.headers["X-Kagenti-Client"])
                      self.send_response(200)
                      self.send_header("Content-Type", "application/json")
                      self.end_headers()
                      self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | reply).encode() + b"\n")

              ThreadingHTTPServer(("", 8000), Tool).serve_forever()
          ports:
            - containerPort: 8000
          readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 2}
---
apiVersion: v1
kind: Service
metadata: {name: weather-agent, namespace: team1}
spec:
  selector: {app: weather-agent}
  ports:
    - port: 8000
---
apiVersion: v1
kind: Service
metadata: {name: weather-tool, namespace: team1}
spec:
  selector: {app: weather-tool}
  ports:
    - port: 8000
