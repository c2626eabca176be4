"""An A2A agent that acts with its caller's token. It listens on $HOST:$PORT, and its card names $PUBLIC_URL.

It calls the MCP tool at $TOOL_URL, unless the message is "fetch URL [API_KEY]".
"""

import json
import os

import httpx2
import uvicorn
from a2a.helpers import new_text_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse

type Answer = dict[str, object]


async def call_tool(authorization: str) -> Answer:
    # The SDK's errors do not carry the HTTP status.
    refusals: list[Answer] = []

    async def note_refusal(response: httpx2.Response) -> None:
        if response.is_error:
            await response.aread()
            refusals.append({"status": response.status_code, "body": response.text})

    headers = {"Authorization": authorization}
    try:
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60, event_hooks={"response": [note_refusal]}) as http,
            Client(streamable_http_client(os.environ["TOOL_URL"], http_client=http)) as client,
        ):
            result = await client.call_tool("whoami")
    except Exception:
        if not refusals:
            raise
        return refusals[-1]

    content = result.content[0]
    assert isinstance(content, TextContent)
    return {"status": 200, "seen": json.loads(content.text)}


async def fetch(url: str, authorization: str) -> Answer:
    async with httpx2.AsyncClient(timeout=60) as http:
        response = await http.get(url, headers={"Authorization": authorization})
    return {"status": response.status_code, "body": response.text}


class Executor(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        authorization = context.call_context.state["headers"]["authorization"]
        match context.get_user_input().split():
            case ["fetch", url]:
                answer = await fetch(url, authorization)
            case ["fetch", url, api_key]:
                answer = await fetch(url, f"Bearer {api_key}")
            case _:
                answer = await call_tool(authorization)
        await event_queue.enqueue_event(new_text_message(json.dumps(answer)))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise NotImplementedError("this agent answers at once, and has no tasks")


card = AgentCard(
    name="weather-agent",
    description="Asks the weather tool who is calling",
    version="1.0.0",
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="whoami", name="Who am I", description="Says whom the tool sees", tags=["identity"])],
    supported_interfaces=[
        AgentInterface(url=os.environ["PUBLIC_URL"], protocol_binding="JSONRPC", protocol_version="1.0")
    ],
)
handler = DefaultRequestHandler(agent_executor=Executor(), task_store=InMemoryTaskStore(), agent_card=card)
app = Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/"))
app.add_route("/healthz", lambda _: PlainTextResponse("ok"))
uvicorn.run(app, host=os.environ["HOST"], port=int(os.environ["PORT"]))
