import { hide, type Redact } from "@codex-harness/internal";

const MIN_PIECE = 4;

/** The answers to secret questions, by conversation. They stay hidden for the life of the host, and are stored nowhere. */
export class SecretAnswers {
  readonly #byConversation = new Map<string, Set<string>>();
  /** By thread, sub-agents included: its conversation. */
  readonly #owners = new Map<string, string>();

  add(conversationId: string, answer: string): void {
    const answers = this.#byConversation.get(conversationId) ?? new Set();
    // Codex quotes a command anew, which breaks a value up at the characters that a shell reads.
    for (const piece of answer.split(/['"$`\\!]/)) if (piece.length >= MIN_PIECE) answers.add(piece);
    // Tool calls and their results are often JSON.
    this.#byConversation.set(conversationId, answers.add(answer).add(JSON.stringify(answer).slice(1, -1)));
  }

  /** Says whose thread this is. Only those of conversations with a secret are worth remembering. */
  claimThread(threadId: string, conversationId: string): void {
    if (this.#byConversation.has(conversationId)) this.#owners.set(threadId, conversationId);
  }

  inConversation(conversationId: string | undefined): Redact | undefined {
    const answers = conversationId === undefined ? undefined : this.#byConversation.get(conversationId);
    return answers && ((text) => hide(text, answers, { wholeWords: true }));
  }

  ownerOf(threadId: string | undefined): string | undefined {
    return this.#owners.get(threadId ?? "");
  }
}
