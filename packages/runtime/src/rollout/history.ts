import { type RolloutLine, type RolloutReader, rolloutLines } from "./lines.js";

/** A call to a tool, as the model made it. */
export interface ModelCall {
  providerId: string;
  name: string;
  input: unknown;
  isScript: boolean;
  /** Whether the provider has given its id to another call too. */
  sharesId: boolean;
}

/** Where a thread's history stands, for a turn that is to go on from it. */
export interface History {
  isEmpty: boolean;
  /** The client ids of its messages. */
  clientIds: Set<string>;
  /** The text parts of the user messages at its very end. Codex writes a message's text a moment before its id. */
  lastMessages: string[][];
  /** The final answer, if it ends in one. */
  answer?: { turnId: string; text: string };
  /** The calls that have no output. */
  openCalls: ModelCall[];
  /** The calls of its last turn that have one. */
  endedCalls: ModelCall[];
  /** When it last had the result of every call, as from `Date.now()`. */
  settledAt: number;
}

type Payload = NonNullable<RolloutLine["payload"]>;

export async function readHistory(reader: RolloutReader, path: string): Promise<History> {
  const history: History = {
    isEmpty: true,
    clientIds: new Set(),
    lastMessages: [],
    openCalls: [],
    endedCalls: [],
    settledAt: 0,
  };
  let turnId = "";
  const usedIds = new Set<string>();
  for await (const { type, timestamp = "", payload = {} } of rolloutLines(reader, path)) {
    if (type === "response_item") addItem(history, payload, turnId);
    if (type === "response_item") addCall(history, payload, usedIds);
    // A script that has handed back control runs on.
    const isResult =
      type === "response_item" && "output" in payload && !JSON.stringify(payload.output).includes("Script running");
    if (isResult && history.openCalls.length === 0) history.settledAt = Date.parse(timestamp) || 0;
    if (type === "compacted") history.openCalls = [];
    if (type !== "event_msg") continue;
    if (payload.type === "task_started") [turnId, history.endedCalls] = [String(payload.turn_id), []];
    // A message with no phase is known to be the answer only once its turn has completed.
    if (payload.type === "task_complete" && !payload.error && typeof payload.last_agent_message === "string")
      history.answer = { turnId, text: payload.last_agent_message };
    const message = (payload.item ?? payload) as Payload;
    if (message.type !== "user_message" && message.type !== "UserMessage") continue;
    history.clientIds.add(String(message.client_id));
    history.lastMessages = [];
  }
  return history;
}

function addItem(history: History, { type = "", role, content, phase }: Payload, turnId: string): void {
  if (role === "developer" || type === "reasoning") return;
  const texts = Array.isArray(content) ? content.flatMap((part) => part.text ?? []) : [];
  const isAnswer = role === "assistant" && phase === "final_answer" && texts.join("").trim() !== "";
  // Codex tells the model of its surroundings and of an interrupt as the user, in a tag.
  const isCodexs = role === "user" && /^<(environment_context|turn_aborted)>/.test(texts.at(-1) ?? "");
  if (isCodexs) return;
  history.isEmpty = false;
  history.answer = isAnswer ? { turnId, text: texts.join("") } : undefined;
  if (role === "user") history.lastMessages.push(texts);
  else history.lastMessages = [];
}

function addCall({ openCalls, endedCalls }: History, payload: Payload, usedIds: Set<string>): void {
  const { type, call_id: providerId, name } = payload;
  if (typeof providerId !== "string") return;
  const namesakes = openCalls.filter((call) => call.providerId === providerId);
  if (type !== "function_call" && type !== "custom_tool_call") {
    // Codex writes the outputs in the order of the calls.
    if (namesakes[0]) endedCalls.push(...openCalls.splice(openCalls.indexOf(namesakes[0]), 1));
    return;
  }
  for (const call of namesakes) call.sharesId = true;
  const [isScript, sharesId] = [type === "custom_tool_call", usedIds.has(providerId)];
  openCalls.push({ providerId, name: String(name), input: inputOf(payload), isScript, sharesId });
  usedIds.add(providerId);
}

function inputOf({ arguments: json }: Payload): unknown {
  try {
    return JSON.parse(json as string);
  } catch {
    return undefined;
  }
}
