// An A2A agent that acts with its caller's token. It listens on $HOST:$PORT, and its card names $PUBLIC_URL.
// It calls the MCP tool at $TOOL_URL, unless the message is "fetch URL [API_KEY]".
import { AGENT_CARD_PATH, AgentCard, Message } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import { Client, SdkHttpError, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import express from "express";

import { setting } from "./setting.ts";

interface Answer {
  status: number;
  seen?: unknown;
  body?: unknown;
}

async function callTool(authorization: string): Promise<Answer> {
  const client = new Client({ name: "weather-agent", version: "1.0.0" });
  const requestInit = { headers: { authorization } };
  try {
    await client.connect(new StreamableHTTPClientTransport(new URL(setting("TOOL_URL")), { requestInit }));
    const [content] = (await client.callTool({ name: "whoami" })).content;
    return { status: 200, seen: content.type === "text" ? JSON.parse(content.text) : content };
  } catch (error) {
    if (error instanceof SdkHttpError) {
      return { status: error.status, body: error.data.text };
    }
    throw error;
  } finally {
    await client.close();
  }
}

async function act(text: string, authorization: string): Promise<Answer> {
  const [command, url, apiKey] = text.split(" ");
  if (command !== "fetch") {
    return callTool(authorization);
  }
  const response = await fetch(url, { headers: { authorization: apiKey ? `Bearer ${apiKey}` : authorization } });
  return { status: response.status, body: await response.text() };
}

const executor: AgentExecutor = {
  async execute({ context, contextId, userMessage }, events) {
    const { authorization } = context.state.get("headers") as { authorization: string };
    const answer = await act(String(userMessage.parts[0].content?.value), authorization);
    const parts = [{ text: JSON.stringify(answer) }];
    const reply = Message.fromJSON({ messageId: crypto.randomUUID(), contextId, role: "ROLE_AGENT", parts });
    events.publish(AgentEvent.message(reply));
    events.finished();
  },
  cancelTask: () => Promise.reject(new Error("this agent answers at once, and has no tasks")),
};

const card = AgentCard.fromJSON({
  name: "weather-agent",
  description: "Asks the weather tool who is calling",
  version: "1.0.0",
  capabilities: { streaming: true },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [{ id: "whoami", name: "Who am I", description: "Says whom the tool sees", tags: ["identity"] }],
  supportedInterfaces: [{ url: setting("PUBLIC_URL"), protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
});
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);

const app = express();
app.get("/healthz", (_, response) => response.send("ok"));
app.use(`/${AGENT_CARD_PATH}`, agentCardHandler({ agentCardProvider: requestHandler }));
app.use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
app.listen(Number(setting("PORT")), setting("HOST"));
