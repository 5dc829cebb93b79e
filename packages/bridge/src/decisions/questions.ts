import type { ToolRequestUserInputParams, ToolRequestUserInputResponse } from "@codex-harness/protocol";
import type { Prompt, Question } from "../api/question.js";
import type { ActiveTurn } from "../state/active-turn.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { Decisions, ShownDecision } from "./decisions.js";

type Texts = (string | undefined)[];

const WARNING =
  "This asks for a secret. Your reply goes to the model, Codex keeps it in clear in its own records, and others in this chat may see it.";

/** Resolves to no answers when the question expires. */
export async function askQuestion(
  { decisions, calls, turn }: { decisions: Decisions; calls: HostCalls; turn: ActiveTurn },
  params: ToolRequestUserInputParams,
  signal: AbortSignal,
): Promise<ToolRequestUserInputResponse> {
  const prompts = params.questions.map(
    ({ id, header, question, options, isSecret = false }): Prompt => ({
      id,
      header,
      text: question,
      options: isSecret ? [] : (options ?? []),
      secret: isSecret,
    }),
  );
  const texts = await decisions.ask<Texts>(calls, turn, {
    kind: "question",
    key: `${params.threadId} ${params.itemId}`,
    // Codex leaves the timer of an automatic resolution to its client.
    timeoutMs: params.autoResolutionMs ?? undefined,
    signal,
    prepare(showing) {
      const question = questionOf(showing, prompts, turn);
      return { handle: { question }, show: () => calls.host.ask?.(question) };
    },
  });
  const answered = prompts.flatMap((prompt, at) => (texts?.[at] ? [{ prompt, text: texts[at] }] : []));
  for (const { prompt, text } of answered) if (prompt.secret) calls.hide(text, turn.place.threadId);
  for (const { prompt, text } of answered) {
    if (!prompt.secret)
      turn.record({ type: "assistant", text: prompt.text }, { type: "user", text, sender: turn.sender });
  }
  return { answers: Object.fromEntries(answered.map(({ prompt, text }) => [prompt.id, { answers: [text] }])) };
}

function questionOf(
  { id, signal, settle }: ShownDecision<Texts>,
  prompts: Prompt[],
  { conversationId, sender }: ActiveTurn,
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
    choose: (index) => Boolean(offered?.[index]) && settle([offered?.[index]?.label]),
    answer(reply) {
      if (typeof reply === "string") return settle(readReply(reply, prompts));
      // An empty form skips the question. One with other ids is not meant for it.
      const fits = Object.keys(reply).length === 0 || prompts.some((prompt) => prompt.id in reply);
      return fits && settle(prompts.map((prompt) => reply[prompt.id]));
    },
  };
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
