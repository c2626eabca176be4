// An MCP tool that reports who called it. It listens on $HOST:$PORT.
import { createMcpExpressApp } from "@modelcontextprotocol/express";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { decodeJwt } from "jose";

import { setting } from "./setting.ts";

function identity(headers: Headers) {
  const claims = decodeJwt(headers.get("authorization")?.replace("Bearer ", "") ?? "");
  return {
    subject: claims.sub,
    client: claims.azp ?? claims.client_id,
    audiences: [claims.aud].flat(),
    subjectHeader: headers.get("x-kagenti-subject"),
    clientHeader: headers.get("x-kagenti-client"),
  };
}

function newServer(): McpServer {
  const server = new McpServer({ name: "weather-tool", version: "1.0.0" });
  server.registerTool("whoami", { description: "Report the caller's identity." }, (context) => {
    const seen = identity(context.http?.req?.headers ?? new Headers());
    return { content: [{ type: "text", text: JSON.stringify(seen) }] };
  });
  return server;
}

const handle = toNodeHandler(createMcpHandler(newServer));
const app = createMcpExpressApp();
app.all("/mcp", (request, response) => handle(request, response, request.body));
app.get("/healthz", (_, response) => response.send("ok"));
app.listen(Number(setting("PORT")), setting("HOST"));
