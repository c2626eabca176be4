// An MCP server with the tools, resources and prompts that the conformance suite asks for by name.
// It listens on $HOST:$PORT, and keeps sessions, so that it can send requests of its own.
import { createMcpExpressApp } from "@modelcontextprotocol/express";
import { NodeStreamableHTTPServerTransport } from "@modelcontextprotocol/node";
import {
  type CallToolResult,
  type ContentBlock,
  type ElicitRequestFormParams,
  fromJsonSchema,
  McpServer,
  ResourceTemplate,
} from "@modelcontextprotocol/server";
import { z } from "zod";

import { setting } from "./setting.ts";

// The suite does not look inside the media.
const bytes = btoa("media");
const image: ContentBlock = { type: "image", mimeType: "image/png", data: bytes };
const audio: ContentBlock = { type: "audio", mimeType: "audio/wav", data: bytes };

function text(value: string): ContentBlock {
  return { type: "text", text: value };
}

function embedded(uri: string): ContentBlock {
  return { type: "resource", resource: { uri, mimeType: "text/plain", text: "sunny" } };
}

function report(value: unknown): CallToolResult {
  return { content: [text(JSON.stringify(value))] };
}

function addPlainTools(server: McpServer): void {
  const results: Record<string, CallToolResult> = {
    test_simple_text: { content: [text("sunny")] },
    test_image_content: { content: [image] },
    test_audio_content: { content: [audio] },
    test_embedded_resource: { content: [embedded("test://embedded-resource")] },
    test_multiple_content_types: { content: [text("sunny"), image, embedded("test://mixed-content-resource")] },
    test_error_handling: { content: [text("no forecast")], isError: true },
    test_reconnection: { content: [text("sunny")] },
  };
  for (const [name, result] of Object.entries(results)) {
    server.registerTool(name, { description: "Gives a fixed result" }, () => result);
  }

  const inputSchema = fromJsonSchema({
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    $defs: { address: { type: "object" } },
    properties: { address: { $ref: "#/$defs/address" } },
    additionalProperties: false,
  });
  server.registerTool("json_schema_2020_12_tool", { description: "Repeats its input", inputSchema }, report);
}

// These write to the response's stream before they answer. Some wait for a reply, so a buffer would stall them.
function addStreamingTools(server: McpServer): void {
  const steps = [1, 2, 3];
  server.registerTool("test_tool_with_logging", { description: "Logs each step" }, async ({ mcpReq }) => {
    for (const step of steps) {
      await mcpReq.log("info", `step ${step}`);
    }
    return report("done");
  });
  server.registerTool("test_tool_with_progress", { description: "Reports each step" }, async ({ mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    for (const progress of steps) {
      await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress } });
    }
    return report("done");
  });
  server.registerTool("test_sampling", { description: "Asks the client's model" }, async ({ mcpReq }) => {
    const messages = [{ role: "user", content: { type: "text", text: "Will it rain?" } } as const];
    return report(await mcpReq.requestSampling({ messages, maxTokens: 10 }, { relatedRequestId: mcpReq.id }));
  });

  const options = ["option1", "option2", "option3"];
  const titled = [1, 2, 3].map((n) => ({ const: `value${n}`, title: `Value ${n}` }));
  const forms: Record<string, ElicitRequestFormParams["requestedSchema"]["properties"]> = {
    test_elicitation: { username: { type: "string" }, email: { type: "string" } },
    test_elicitation_sep1034_defaults: {
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    },
    test_elicitation_sep1330_enums: {
      untitledSingle: { type: "string", enum: options },
      titledSingle: { type: "string", oneOf: titled },
      legacyEnum: { type: "string", enum: ["opt1", "opt2", "opt3"], enumNames: options },
      untitledMulti: { type: "array", items: { type: "string", enum: options } },
      titledMulti: { type: "array", items: { anyOf: titled } },
    },
  };
  for (const [name, properties] of Object.entries(forms)) {
    server.registerTool(name, { description: "Asks the user" }, async ({ mcpReq }) => {
      const form = { message: "Fill this in", requestedSchema: { type: "object", properties } } as const;
      return report(await mcpReq.elicitInput(form, { relatedRequestId: mcpReq.id }));
    });
  }
}

function addResources(server: McpServer): void {
  server.registerResource("text", "test://static-text", { description: "Text" }, (uri) => ({
    contents: [{ uri: uri.href, mimeType: "text/plain", text: "sunny" }],
  }));
  server.registerResource("binary", "test://static-binary", { description: "Bytes" }, (uri) => ({
    contents: [{ uri: uri.href, mimeType: "image/png", blob: bytes }],
  }));
  const template = new ResourceTemplate("test://template/{id}/data", { list: undefined });
  server.registerResource("template", template, { description: "Its own ID" }, (uri, variables) => ({
    contents: [{ uri: uri.href, mimeType: "application/json", text: JSON.stringify(variables) }],
  }));
  // No resource ever changes.
  server.server.setRequestHandler("resources/subscribe", () => ({}));
  server.server.setRequestHandler("resources/unsubscribe", () => ({}));
}

function addPrompts(server: McpServer): void {
  const description = "A question";
  const prompt = (content: ContentBlock) => ({ messages: [{ role: "user" as const, content }] });
  server.registerPrompt("test_simple_prompt", { description }, () => prompt(text("Will it rain?")));
  server.registerPrompt("test_prompt_with_image", { description }, () => prompt(image));
  server.registerPrompt(
    "test_prompt_with_arguments",
    { description, argsSchema: z.object({ arg1: z.string(), arg2: z.string() }) },
    ({ arg1, arg2 }) => prompt(text(`Will it rain in ${arg1} or ${arg2}?`)),
  );
  server.registerPrompt(
    "test_prompt_with_embedded_resource",
    { description, argsSchema: z.object({ resourceUri: z.string() }) },
    ({ resourceUri }) => prompt(embedded(resourceUri)),
  );
  server.server.setRequestHandler("completion/complete", () => ({ completion: { values: [] } }));
}

const sessions = new Map<string | undefined, NodeStreamableHTTPServerTransport>();

async function newSession(): Promise<NodeStreamableHTTPServerTransport> {
  const capabilities = { logging: {}, completions: {}, resources: { subscribe: true } };
  const server = new McpServer({ name: "weather-tool", version: "1.0.0" }, { capabilities });
  addPlainTools(server);
  addStreamingTools(server);
  addResources(server);
  addPrompts(server);

  const transport = new NodeStreamableHTTPServerTransport({
    sessionIdGenerator: () => crypto.randomUUID(),
    onsessioninitialized: (id) => {
      sessions.set(id, transport);
    },
  });
  await server.connect(transport);
  return transport;
}

const app = createMcpExpressApp();
app.all("/mcp", async (request, response) => {
  const transport = sessions.get(request.get("mcp-session-id")) ?? (await newSession());
  await transport.handleRequest(request, response, request.body);
});
app.get("/healthz", (_, response) => response.send("ok"));
app.listen(Number(setting("PORT")), setting("HOST"));
