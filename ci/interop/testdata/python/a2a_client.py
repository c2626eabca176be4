"""Sends $MESSAGE to the A2A agent at $AGENT_URL with the user's $TOKEN, and prints the answer."""

import asyncio
import os

import httpx
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import get_stream_response_text, new_text_message
from a2a.types import Role, SendMessageRequest


async def main() -> None:
    async with httpx.AsyncClient(timeout=60) as http:
        # The card is public.
        card = await A2ACardResolver(http, os.environ["AGENT_URL"]).get_agent_card()

        http.headers["Authorization"] = f"Bearer {os.environ['TOKEN']}"
        client = await create_client(card, ClientConfig(httpx_client=http))
        message = new_text_message(os.environ["MESSAGE"], role=Role.ROLE_USER)
        async for event in client.send_message(SendMessageRequest(message=message)):
            print(get_stream_response_text(event))


asyncio.run(main())
