import { after, withDeadline } from "@codex-harness/internal";
import type { ThreadItem, ToolRequestUserInputParams, ToolRequestUserInputResponse } from "@codex-harness/protocol";
import type { RequestContext } from "@codex-harness/transport";

export interface Prompt {
  id: string;
  header: string;
  text: string;
  /** Suggested answers. Any other text is an answer too. */
  options: { label: string; description: string }[];
  secret: boolean;
}

/** What the model asks the user in the middle of a turn. */
export interface QuestionRequest {
  threadId: string;
  itemId: string;
  prompts: Prompt[];
}

/** The text for each prompt, by its id. The model goes on without the answers that are left out. */
export type Answers = Record<string, string | undefined> | undefined;
export type Ask = (question: QuestionRequest, context: RequestContext) => Answers | Promise<Answers>;

export async function askQuestion(
  ask: Ask,
  { threadId, itemId, questions, autoResolutionMs }: ToolRequestUserInputParams,
  signal: AbortSignal,
): Promise<ToolRequestUserInputResponse> {
  const prompts = questions.map(
    ({ id, header, question, options, isSecret = false }): Prompt => ({
      id,
      header,
      text: question,
      options: isSecret ? [] : (options ?? []),
      secret: isSecret,
    }),
  );
  const late = new AbortController();
  let cancel = (): void => {};
  const given = await new Promise<Answers>((resolve, reject) => {
    // Codex leaves the timer of an automatic resolution to its client.
    cancel = after(autoResolutionMs ?? Infinity, () => resolve(void late.abort()));
    const context = { signal: AbortSignal.any([signal, late.signal]) };
    Promise.resolve(ask({ threadId, itemId, prompts }, context)).then(resolve, reject);
  }).finally(() => cancel());
  const texts = prompts.map(({ id }) => [id, textFor(id, given)]);
  return { answers: Object.fromEntries(texts.flatMap(([id, text]) => (text ? [[id, { answers: [text] }]] : []))) };
}

const textFor = (id: string, given: Answers): string =>
  given && Object.hasOwn(given, id) ? String(given[id] ?? "") : "";

/** A message that asks, and for which the model does not wait. Only a newer Codex than the pin has them. */
export type AsyncQuestion = Extract<ThreadItem, { type: "agentMessage" }> & {
  questions: { title: string; options?: string[] | null }[];
};

export function isAsyncQuestion(item: ThreadItem): item is AsyncQuestion {
  return item?.type === "agentMessage" && Boolean((item as Partial<AsyncQuestion>).questions?.length);
}

/** Resolves to the message that gives the model the answers, if there are any. */
export async function askLater(
  ask: Ask,
  { threadId, question }: { threadId: string; question: AsyncQuestion },
  limits: { timeoutMs: number; signal: AbortSignal },
): Promise<string | undefined> {
  const prompts = question.questions.map(
    ({ title, options }, at): Prompt => ({
      id: `question_${at + 1}`,
      header: "",
      text: title,
      options: (options ?? []).map((label) => ({ label, description: "" })),
      secret: false,
    }),
  );
  const given = await withDeadline("ask", limits, (signal) =>
    ask({ threadId, itemId: question.id, prompts }, { signal }),
  );
  const answered = prompts.filter(({ id }) => textFor(id, given).trim());
  return (
    answered.map(({ id, text }) => `You asked: ${text}\nMy answer: ${textFor(id, given)}`).join("\n\n") || undefined
  );
}
