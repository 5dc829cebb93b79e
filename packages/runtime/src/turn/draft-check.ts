import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { isPlainAnswer, reasonOr } from "./hook-answers.js";

/** Why a draft may not go out. Nothing means that it may. */
type Objection = { revise: string; error?: undefined } | { revise?: undefined; error: CodexError };

export interface DraftRules {
  /** Calls `beforeFinalize`. */
  ask(draft: { text: string; pass: number }, signal: AbortSignal): Promise<unknown>;
  maxRevisions: number;
  onWithheld(text: string, error: CodexError): void;
}

/**
 * One turn's `beforeFinalize`. Codex's Stop hook lets the model revise, but Codex skips it for some answers and
 * ignores its failures. So each text is also held against these verdicts before the host sees it.
 */
export class DraftCheck {
  /** The answers that the model has given since the user's last message. */
  pending: () => string[] = () => [];
  readonly #rules: DraftRules;
  readonly #verdicts = new Map<string, Objection | undefined>();
  #revisions = 0;

  constructor(rules: DraftRules) {
    this.#rules = rules;
  }

  /** For the Stop hook. Resolves to what the model is to do in another pass, if anything. */
  async atStop(lastText: string, signal: AbortSignal): Promise<string | undefined> {
    const drafts = new Set([...this.pending(), lastText].filter((text) => text.trim()));
    for (const text of drafts.size > 0 ? drafts : [""]) {
      const objection = await this.#ask(text, signal);
      this.#verdicts.set(text, objection);
      // Codex itself would go on for ever.
      if (!objection?.revise || this.#revisions >= this.#rules.maxRevisions) continue;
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

  /** Resolves to why a text must be withheld, if it must. */
  async withhold(text: string, signal: AbortSignal): Promise<CodexError | undefined> {
    const objection = this.#verdicts.has(text) ? this.#verdicts.get(text) : await this.#ask(text, signal);
    if (!objection) return undefined;
    const { maxRevisions } = this.#rules;
    const why =
      this.#revisions >= maxRevisions ? `after its ${maxRevisions} revisions` : "that the model could not revise";
    const error =
      objection.error ??
      new CodexError("invalid_output", `beforeFinalize refused an answer ${why}: ${objection.revise}`);
    this.#rules.onWithheld(text, error);
    return error;
  }

  async #ask(text: string, signal: AbortSignal): Promise<Objection | undefined> {
    try {
      const answer = await this.#rules.ask({ text, pass: this.#revisions + 1 }, signal);
      if (!answer || typeof answer === "boolean" || typeof answer === "number") return undefined;
      if (!isPlainAnswer(answer, ["revise"])) throw new Error("it must return nothing, or an object with revise");
      return answer.revise ? { revise: reasonOr(answer.revise, "Revise your answer.") } : undefined;
    } catch (cause) {
      return { error: new CodexError("host_failed", `beforeFinalize failed: ${messageOf(cause)}`, { cause }) };
    }
  }
}
