// A stock MCP client that knows only $TOOL_URL, $CLIENT_ID and $CLIENT_SECRET. It prints the names of the tools.
import { Client, ClientCredentialsProvider, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

import { setting } from "./setting.ts";

// It is not given expectedIssuer, so that it has to discover the issuer.
const authProvider = new ClientCredentialsProvider({
  clientId: setting("CLIENT_ID"),
  clientSecret: setting("CLIENT_SECRET"),
});
const client = new Client({ name: "mcp-client", version: "1.0.0" });
await client.connect(new StreamableHTTPClientTransport(new URL(setting("TOOL_URL")), { authProvider }));
for (const tool of (await client.listTools()).tools) {
  console.log(tool.name);
}
await client.close();
