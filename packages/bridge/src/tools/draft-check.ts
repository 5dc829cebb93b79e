import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { isPlainAnswer, reasonOr } from "./verdicts.js";

/** Why a draft may not go out. Nothing means that it may. */
export type Objection = { revise: string; error?: undefined } | { revise?: undefined; error: CodexError };

export interface DraftCheckParts {
  /** Calls `beforeFinalize`. */
  ask(draft: { text: string; pass: number }, signal: AbortSignal): Promise<unknown>;
  maxRevisions: number;
  /** Hears that the revisions are used up, so that a draft goes out unasked. */
  onExhausted(): void;
}

/**
 * One turn's `beforeFinalize`. Codex's Stop hook lets the model revise, but Codex skips it for some answers and
 * ignores its failures. So each text is also held against these verdicts just before it is delivered.
 */
export class DraftCheck {
  /** The answers that the model has given since the user's last message. */
  pending: () => string[] = () => [];
  readonly #parts: DraftCheckParts;
  readonly #verdicts = new Map<string, Objection | undefined>();
  #revisions = 0;

  constructor(parts: DraftCheckParts) {
    this.#parts = parts;
  }

  /** For the Stop hook. Resolves to what the model is to do in another pass, if anything. */
  async atStop(lastText: string, signal: AbortSignal): Promise<string | undefined> {
    const drafts = new Set([...this.pending(), lastText].filter((text) => text.trim()));
    for (const text of drafts.size > 0 ? drafts : [""]) {
      // Codex itself would go on for ever.
      const objection =
        this.#revisions < this.#parts.maxRevisions ? await this.#ask(text, signal) : void this.#parts.onExhausted();
      this.#verdicts.set(text, objection);
      if (!objection?.revise) continue;
      this.#revisions++;
      return objection.revise;
    }
    return undefined;
  }

  /** For a tool that speaks to the user. The model reads what it throws. */
  async require(text: string, signal: AbortSignal): Promise<void> {
    const objection = await this.#ask(text, signal);
    if (objection) throw objection.error ?? new Error(`Nothing was sent. ${objection.revise}`);
  }

  async beforeDelivery(text: string, signal: AbortSignal): Promise<Objection | undefined> {
    return this.#verdicts.has(text) ? this.#verdicts.get(text) : this.#ask(text, signal);
  }

  async #ask(text: string, signal: AbortSignal): Promise<Objection | undefined> {
    try {
      const answer = await this.#parts.ask({ text, pass: this.#revisions + 1 }, signal);
      if (!answer || typeof answer === "boolean" || typeof answer === "number") return undefined;
      if (!isPlainAnswer(answer, ["revise"])) throw new Error("it must return nothing, or an object with revise");
      return answer.revise ? { revise: reasonOr(answer.revise, "Revise your answer.") } : undefined;
    } catch (cause) {
      return { error: new CodexError("host_failed", `beforeFinalize failed: ${messageOf(cause)}`, { cause }) };
    }
  }
}
