"""An MCP tool that reports who called it. It listens on $HOST:$PORT."""

import json
import os

import jwt
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from starlette.responses import PlainTextResponse

server = MCPServer("weather-tool")


@server.tool()
def whoami(context: Context) -> str:
    """Report the caller's identity."""
    headers = context.headers or {}
    token = headers["authorization"].removeprefix("Bearer ")
    claims = jwt.decode(token, options={"verify_signature": False})
    audience = claims["aud"]
    return json.dumps(
        {
            "subject": claims["sub"],
            "client": claims.get("azp") or claims.get("client_id"),
            "audiences": [audience] if isinstance(audience, str) else audience,
            "subjectHeader": headers.get("x-kagenti-subject"),
            "clientHeader": headers.get("x-kagenti-client"),
        }
    )


app = server.streamable_http_app()
app.add_route("/healthz", lambda _: PlainTextResponse("ok"))
uvicorn.run(app, host=os.environ["HOST"], port=int(os.environ["PORT"]))
