import { after } from "@codex-harness/internal";
import type { ToolRequestUserInputParams, ToolRequestUserInputResponse } from "@codex-harness/protocol";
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
  const texts = prompts.map(({ id }) => [id, Object.hasOwn(given ?? {}, id) ? String(given?.[id] ?? "") : ""]);
  return { answers: Object.fromEntries(texts.flatMap(([id, text]) => (text ? [[id, { answers: [text] }]] : []))) };
}
