import { randomUUID } from "node:crypto";
import { checkKinds, pickOptions, type Shape } from "@codex-harness/internal";
import { CodexError, loadValidator } from "@codex-harness/protocol";
import type { Input, Sender } from "@codex-harness/runtime";
import { toUserInput } from "@codex-harness/runtime/internal";
import type { SendOptions } from "../api/conversation.js";
import { SETTINGS } from "../api/options.js";
import type { Settings } from "../api/settings.js";
import { checkSettings, storable } from "../profile/settings.js";
import { inputOf, MAX_CHARACTERS, sizeOf } from "../state/batching.js";
import { isMessage, type Message, messagesOf, type Work } from "../state/work.js";

export const SEND_OPTIONS: Shape<SendOptions> = { ...SETTINGS, id: "string", sender: "object", signal: "signal" };

/** The work record is rewritten with every commit, so what waits in it has to stay small. */
export const MAX_DURABLE_MESSAGES = 1000;
export const MAX_DURABLE_CHARACTERS = 32 * 1024 * 1024;
const MAX_NAME_CHARACTERS = 200;
const MAX_ID_CHARACTERS = 1000;

/** Refuses a message on its own, before it can take others down with it. `local` says that Codex shares our file system. */
export async function toMessage(
  given: Input,
  options: SendOptions,
  { durable, local }: { durable: boolean; local: boolean },
): Promise<Message> {
  const { id = randomUUID() } = options;
  const { queueMode, ...own } = pickOptions<Settings>(options, SETTINGS);
  await checkSettings({ queueMode, ...own });
  if (id === "" || id.length > MAX_ID_CHARACTERS)
    throw new CodexError("invalid_option", `A message's id has 1 to ${MAX_ID_CHARACTERS} characters.`);
  const input = toUserInput(given, local);
  const [issue] = (await loadValidator("clientRequest", "turn/start", "params"))?.({ threadId: "", input }) ?? [];
  if (issue) throw new CodexError("invalid_option", `The message is not valid: ${issue.message}.`);
  const sender = options.sender && toSender(options.sender);
  if (sizeOf(inputOf([{ input, sender }])) > MAX_CHARACTERS) {
    throw new CodexError(
      "input_too_large",
      `The message is over ${MAX_CHARACTERS} characters. Put the text in a file.`,
    );
  }
  const settings = Object.entries(storable(own)).filter(([, value]) => value !== undefined);
  // A copy, since the caller may change its objects while the message waits.
  return structuredClone({
    type: "message",
    id,
    durable,
    input,
    queueMode,
    sender,
    settings: settings.length > 0 ? Object.fromEntries(settings) : undefined,
  });
}

function toSender({ id, name }: Sender): Sender {
  if (typeof id !== "string" || id === "" || id.length > MAX_ID_CHARACTERS) {
    throw new CodexError("invalid_option", `sender.id must be a string of 1 to ${MAX_ID_CHARACTERS} characters.`);
  }
  checkKinds({ "sender.name": name ?? undefined }, { "sender.name": "string" });
  return name ? { id, name: name.slice(0, MAX_NAME_CHARACTERS) } : { id };
}

export const charactersOf = ({ input }: Message): number =>
  input.reduce((sum, part) => sum + (part.type === "text" ? part.text.length : JSON.stringify(part).length), 0);

export function requireRoom({ inbox, running }: Work, message: Message): void {
  const held = [...inbox.filter(isMessage), ...messagesOf(running), message].filter(({ durable }) => durable);
  const characters = held.reduce((sum, one) => sum + charactersOf(one), 0);
  if (held.length > MAX_DURABLE_MESSAGES || characters > MAX_DURABLE_CHARACTERS) throw queueFull();
}

export function queueFull(): CodexError {
  const limit = `${MAX_DURABLE_MESSAGES} durable messages, or ${MAX_DURABLE_CHARACTERS} characters of them`;
  return new CodexError("queue_full", `A conversation holds at most ${limit}. Send it again later.`, {
    retryable: true,
  });
}
