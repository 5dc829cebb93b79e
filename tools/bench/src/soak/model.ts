// The soak's model. A message is its conversation's id and a number, as in "room-1-2 7".
import { callTool, type ModelReply, type ModelRequest } from "@codex-harness/testing";

/** The answer to this lists the messages in the model's history. */
export const RECALL = "recall";

export const asksForPayment = (message: string): boolean => Number(message.split(" ")[1]) % 3 === 1;

/** It pays for a message until its history shows the call, so only the bridge can keep a payment from running twice. */
export function respond({ prompt, messages, body }: ModelRequest): ModelReply {
  const said = messages.flatMap(({ role, text }) => (role === "user" && text.match(/^room-\S+ \d+$/gm)) || []);
  if (prompt === RECALL) return JSON.stringify(said);
  const calls = new Set(body.input.map((item) => item.arguments));
  const message = said.find((one) => asksForPayment(one) && !calls.has(JSON.stringify({ message: one })));
  return message ? callTool("host.pay", { message }) : `Re: ${prompt}`;
}
