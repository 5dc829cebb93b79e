import type { Prompt, Sender } from "@codex-harness/runtime";

/** Who clicked. A request that has a sender is settled only by that sender, unless `anyone` is set. */
export interface Decider {
  sender?: Sender;
  anyone?: boolean;
}

/** What the agent asks the user. The first answer settles it, and each later one returns `false`. */
export interface Question {
  readonly id: string;
  readonly conversationId: string;
  /** Whose turn asks. Only a message of theirs answers. */
  readonly sender?: Sender;
  readonly prompts: Prompt[];
  /** For buttons. Present only for a single choice that is not secret. Pass the `index` to `choose`. */
  readonly choices?: { index: number; label: string; description: string }[];
  /** Present when a prompt is secret. Show it to the user. */
  readonly warning?: string;
  /** Aborts once the question is answered or cancelled, when its card should be taken down. */
  readonly signal: AbortSignal;
  choose(index: number, by?: Decider): boolean;
  /** Text as a user would type it, or the text for each prompt by its id. If no id is a prompt's, it returns `false`. */
  answer(reply: string | Record<string, string>, by?: Decider): boolean;
}
