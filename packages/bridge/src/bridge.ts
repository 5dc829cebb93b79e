import { CodexError } from "@codex-harness/protocol";
import { checkLimits, existingFolder, Log, redactor } from "@codex-harness/transport/internal";
import { Actors } from "./conversation/actors.js";
import { type Conversation, conversationOf } from "./conversation/conversation.js";
import { checkSettings } from "./conversation/settings.js";
import { Approvals } from "./decisions/approvals.js";
import { type Question, Questions } from "./decisions/questions.js";
import type { BridgeOptions } from "./options.js";
import { poolFor } from "./servers.js";
import { fromStore } from "./store/records.js";
import { memoryStore } from "./store/store.js";
import { messageTool } from "./tools/message.js";
import { Toolbox } from "./tools/toolbox.js";

export interface Bridge extends AsyncDisposable {
  /** Any string is an id. */
  conversation(id: string): Conversation;
  /** The ids of all stored conversations. */
  conversations(): Promise<string[]>;
  /** An open question by its id, for a button that carries only that. */
  question(id: string): Question | undefined;
  /** Stops every conversation, ends the servers and closes the store. */
  close(): Promise<void>;
}

const LIMITS = [
  "maxSeedBytes",
  "steerQuietMs",
  "turnTimeoutMs",
  "stallMs",
  "answerTimeoutMs",
  "allowAlwaysMs",
  "deliveryTimeoutMs",
] as const;

/** Checks the options and opens the store. Codex starts with the first message, or now with `pool.prestart`. */
export async function createBridge(options: BridgeOptions = {}): Promise<Bridge> {
  const { store = memoryStore(), tools = [], toolNamespace = "host", visibleReplies = "automatic" } = options;
  checkLimits(options, ...LIMITS);
  await checkSettings(options, {});
  if (visibleReplies !== "automatic" && visibleReplies !== "message_tool") {
    throw new CodexError("invalid_option", `visibleReplies is "${visibleReplies}". Use automatic or message_tool.`);
  }
  const cwd = existingFolder("cwd", options.cwd ?? ".");
  const log = new Log(options.logger, redactor(process.env, options.codex));
  const own = visibleReplies === "message_tool" ? [messageTool((id) => actors.scopeOf(id))] : [];
  const toolbox = new Toolbox([...tools, ...own], toolNamespace);
  const questions = new Questions();
  const pool = poolFor(options);
  const base = { options, cwd, log };
  const actors: Actors = new Actors({ ...base, store, pool, toolbox, questions, approvals: new Approvals(base) });

  let closing: Promise<void> | undefined;
  const shutDown = async (): Promise<void> => {
    await actors.close();
    await pool.close();
    await store.close?.();
  };
  const close = (): Promise<void> => (closing ??= shutDown());
  try {
    await fromStore(async () => store.open?.());
    if (options.pool?.prestart) await pool.ready();
  } catch (error) {
    await close();
    throw error;
  }
  return {
    conversation(id) {
      if (typeof id !== "string")
        throw new CodexError("invalid_option", `A conversation id is a string, not ${typeof id}.`);
      return conversationOf(id, actors);
    },
    conversations: () => fromStore(() => store.ids()),
    question: (id) => questions.get(id),
    close,
    [Symbol.asyncDispose]: close,
  };
}
