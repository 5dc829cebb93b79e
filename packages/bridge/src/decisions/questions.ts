import { randomUUID } from "node:crypto";
import { after, deferred, onAbort } from "@codex-harness/internal";
import type { ToolRequestUserInputParams, ToolRequestUserInputResponse } from "@codex-harness/protocol";
import type { Scope } from "../conversation/scope.js";
import { ANSWER_TIMEOUT_MS } from "../options.js";

export interface Prompt {
  id: string;
  header: string;
  text: string;
  /** Suggested answers. Any other text is an answer too. */
  options: { label: string; description: string }[];
  secret: boolean;
}

/** What the agent asks the user. The first answer settles it, and each later one returns `false`. */
export interface Question {
  readonly id: string;
  readonly conversationId: string;
  readonly prompts: Prompt[];
  /** For buttons. Present only for a single choice that is not secret. Pass the `index` to `choose`. */
  readonly choices?: { index: number; label: string; description: string }[];
  /** Present when a prompt is secret. Show it to the user. */
  readonly warning?: string;
  /** Aborts once the question is answered or cancelled, when its card should be taken down. */
  readonly signal: AbortSignal;
  choose(index: number): boolean;
  /** Text as a user would type it, or the text for each prompt by its id. */
  answer(reply: string | Record<string, string>): boolean;
}

const WARNING =
  "This asks for a secret. Your reply goes to the model, Codex keeps it in clear in its own records, and others in this chat may see it.";

/** The open questions of one bridge. */
export class Questions {
  readonly #open = new Map<string, Question>();

  get(id: string): Question | undefined {
    return this.#open.get(id);
  }

  oldestOf(conversationId: string): Question | undefined {
    return [...this.#open.values()].find((question) => question.conversationId === conversationId);
  }

  /** Resolves to no answers when the question is cancelled. */
  ask(scope: Scope, params: ToolRequestUserInputParams, signal: AbortSignal): Promise<ToolRequestUserInputResponse> {
    const { options, log } = scope.shared;
    const prompts = params.questions.map(
      ({ id, header, question, options: offered, isSecret = false }): Prompt => ({
        id,
        header,
        text: question,
        options: isSecret ? [] : (offered ?? []),
        secret: isSecret,
      }),
    );
    const response = deferred<ToolRequestUserInputResponse>();
    const over = new AbortController();
    const settle = (texts: (string | undefined)[]): boolean => {
      if (!this.#open.delete(question.id)) return false;
      const answered = prompts.flatMap((prompt, at) => (texts[at] ? [{ prompt, text: texts[at] }] : []));
      for (const { prompt, text } of answered) {
        if (prompt.secret) scope.hide(text);
        else scope.record({ type: "assistant", text: prompt.text }, { type: "user", text });
      }
      response.resolve({
        answers: Object.fromEntries(answered.map(({ prompt, text }) => [prompt.id, { answers: [text] }])),
      });
      over.abort();
      return true;
    };
    const offered = prompts.length === 1 ? prompts[0]?.options : undefined;
    const question: Question = {
      id: randomUUID(),
      conversationId: scope.id,
      prompts,
      choices: offered?.length ? offered.map((option, index) => ({ index, ...option })) : undefined,
      warning: prompts.some(({ secret }) => secret) ? WARNING : undefined,
      signal: over.signal,
      choose: (index) => Boolean(offered?.[index]) && settle([offered?.[index]?.label]),
      answer: (reply) =>
        settle(typeof reply === "string" ? readReply(reply, prompts) : prompts.map(({ id }) => reply[id])),
    };
    this.#open.set(question.id, question);

    const cancel = (): void => void settle([]);
    // Codex leaves the timer of an automatic resolution to its client.
    const timeoutMs = Math.min(params.autoResolutionMs ?? Infinity, options.answerTimeoutMs ?? ANSWER_TIMEOUT_MS);
    onAbort(over.signal, after(timeoutMs, cancel));
    onAbort(over.signal, onAbort(signal, cancel));
    const show = async (): Promise<unknown> => over.signal.aborted || options.host?.ask?.(question);
    show().catch((error) => {
      if (!over.signal.aborted) log.failure("host.ask", error);
      cancel();
    });
    return response.promise;
  }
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
