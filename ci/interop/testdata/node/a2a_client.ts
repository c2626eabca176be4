// Sends $MESSAGE to the A2A agent at $AGENT_URL with the user's $TOKEN, and prints the answer.
import { SendMessageRequest } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

import { setting } from "./setting.ts";

// The card is public.
const client = await new ClientFactory().createFromUrl(setting("AGENT_URL"));

const request = SendMessageRequest.fromJSON({
  message: { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text: setting("MESSAGE") }] },
});
const serviceParameters = { Authorization: `Bearer ${setting("TOKEN")}` };
for await (const { payload } of client.sendMessageStream(request, { serviceParameters })) {
  console.log(payload?.$case === "message" ? payload.value.parts[0].content?.value : JSON.stringify(payload));
}
