import { CodexError } from "@codex-harness/protocol";
import type { Answers, Prompt, QuestionRequest, Sender } from "@codex-harness/runtime";
import type { Question } from "../api/question.js";
import type { EntryBody } from "../api/transcript.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import { type Asker, type Decisions, mayDecide, type ShownDecision } from "./decisions.js";

type Texts = (string | undefined)[];

const WARNING =
  "This asks for a secret. Your reply goes to the model, Codex keeps it in clear in its own records, and others in this chat may see it.";

/** Resolves to no answers when the question expires. */
export async function askPerson(
  { decisions, calls }: { decisions: Decisions; calls: HostCalls },
  turn: Asker & { record(...entries: EntryBody[]): unknown },
  { threadId, itemId, prompts }: QuestionRequest,
  signal: AbortSignal,
): Promise<Answers> {
  const texts = await decisions.ask<Texts>(calls, turn, {
    kind: "question",
    key: `${threadId} ${itemId}`,
    signal,
    prepare(showing) {
      const question = questionOf(showing, prompts, { conversationId: calls.conversationId, sender: turn.sender });
      return { handle: { question }, show: () => calls.host.ask?.(question) };
    },
  });
  const answered = prompts.flatMap((prompt, at) => (texts?.[at] ? [{ prompt, text: texts[at] }] : []));
  for (const { prompt, text } of answered) if (prompt.secret) calls.hide(text, threadId);
  for (const { prompt, text } of answered) {
    if (!prompt.secret)
      turn.record({ type: "assistant", text: prompt.text }, { type: "user", text, sender: turn.sender });
  }
  return Object.fromEntries(answered.map(({ prompt, text }) => [prompt.id, text]));
}

function questionOf(
  { id, signal, settle }: ShownDecision<Texts>,
  prompts: Prompt[],
  { conversationId, sender }: { conversationId: string; sender: Sender | undefined },
): Question {
  const offered = prompts.length === 1 ? prompts[0]?.options : undefined;
  return {
    id,
    conversationId,
    sender,
    prompts,
    choices: offered?.length ? offered.map((option, index) => ({ index, ...option })) : undefined,
    warning: prompts.some(({ secret }) => secret) ? WARNING : undefined,
    signal,
    choose: (index, by) => mayDecide(sender, by) && Boolean(offered?.[index]) && settle([offered?.[index]?.label]),
    answer(given, by) {
      const reply = checkedReply(given);
      if (!mayDecide(sender, by)) return false;
      if (typeof reply === "string") return settle(readReply(reply, prompts));
      // An empty form skips the question. One with other ids is not meant for it.
      const fits = Object.keys(reply).length === 0 || prompts.some((prompt) => prompt.id in reply);
      return fits && settle(prompts.map((prompt) => reply[prompt.id]));
    },
  };
}

/** A form may give a number or a tick for a text. Anything else is refused before it is stored. */
export function checkedReply(reply: unknown): string | Record<string, string> {
  if (typeof reply === "string") return reply;
  const refuse = (): never => {
    throw new CodexError("invalid_option", "An answer is a text, or an object with a text for each prompt's id.");
  };
  if (typeof reply !== "object" || reply === null || Array.isArray(reply)) return refuse();
  const given = Object.entries(reply).filter(([, value]) => (value ?? undefined) !== undefined);
  const isPlain = (value: unknown): boolean => ["string", "number", "boolean"].includes(typeof value);
  return Object.fromEntries(given.map(([id, value]) => [id, isPlain(value) ? String(value) : refuse()]));
}

/** A line for each prompt answers them in order, and anything else answers them all. A number picks that option. */
function readReply(reply: string, prompts: Prompt[]): string[] {
  const lines = reply.split("\n").filter((line) => line.trim());
  const byLine = prompts.length > 1 && lines.length === prompts.length;
  // Text that cannot be split would carry the secret into the other answers.
  const onlySecrets = !byLine && prompts.some(({ secret }) => secret);
  return prompts.map(({ options, secret }, at) => {
    const text = ((byLine ? lines[at] : reply) ?? "").trim();
    if (onlySecrets && !secret) return "";
    const named = options.find(({ label }) => label.toLowerCase() === text.toLowerCase());
    return (named ?? (/^\d+$/.test(text) ? options[Number(text) - 1] : undefined))?.label ?? text;
  });
}
