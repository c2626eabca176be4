"""A stock MCP client that knows only $TOOL_URL, $CLIENT_ID and $CLIENT_SECRET. It prints the names of the tools."""

import asyncio
import os

from mcp import Client
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken


class MemoryStorage:
    tokens: OAuthToken | None = None

    async def get_tokens(self) -> OAuthToken | None:
        return self.tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return None

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        raise NotImplementedError("this client is already registered")


async def main() -> None:
    url = os.environ["TOOL_URL"]
    # Unlike its successor ClientCredentialsAuth, this provider can discover the issuer and the scope.
    auth = ClientCredentialsOAuthProvider(url, MemoryStorage(), os.environ["CLIENT_ID"], os.environ["CLIENT_SECRET"])
    async with Client(url, auth=auth) as client:
        for tool in (await client.list_tools()).tools:
            print(tool.name)


asyncio.run(main())
