import { CodexError, type CollaborationMode, type TurnStartParams } from "@codex-harness/protocol";
import { catalogEntry } from "../link/models.js";
import { isPlan } from "../turn/client-id.js";
import type { Lane } from "./lane.js";
import type { TurnOptions, TurnSettings } from "./options.js";

type Params = Pick<TurnStartParams, "model" | "effort" | "collaborationMode">;

/** Codex keeps a turn's model, effort and mode for later turns, so once changed they have to be set back. */
export class StickySettings {
  readonly #lane: Lane;
  readonly #own: { model: string; effort: string | undefined };
  readonly #changed = { model: false, effort: false };

  /** `own` is what Codex resolved when the thread was opened. */
  constructor(lane: Lane, own: { model: string; effort: string | undefined }) {
    this.#lane = lane;
    this.#own = own;
  }

  async paramsFor({ mode, params }: TurnOptions, settings: TurnSettings): Promise<Params> {
    if (mode !== undefined && mode !== "plan" && mode !== "default") {
      throw new CodexError("invalid_option", `mode is ${JSON.stringify(mode)}. Use plan or default.`);
    }
    const model = settings.model ?? (this.#changed.model ? this.#own.model : undefined);
    const effort = settings.effort ?? (this.#changed.effort ? await this.#ownEffort(model) : undefined);
    const given = params?.collaborationMode;
    if (mode !== "plan" && (given || !(await this.#isPlanning()))) return { model, effort, collaborationMode: given };
    // A mode overrides the turn's model and effort. With no text, Codex gives its own for the mode.
    const collaborationMode: CollaborationMode = {
      mode: mode ?? "default",
      settings: {
        model: model ?? this.#own.model,
        reasoning_effort: effort ?? this.#own.effort ?? null,
        developer_instructions: null,
      },
    };
    return { model, effort, collaborationMode };
  }

  /** Call when the turn is sent. */
  noteSent({ model, effort, mode }: TurnOptions): void {
    this.#changed.model ||= model !== undefined;
    this.#changed.effort ||= effort !== undefined;
    this.#lane.planning ||= mode === "plan";
  }

  async #ownEffort(model = this.#own.model): Promise<string | undefined> {
    return this.#own.effort ?? (await catalogEntry(this.#lane.link.connection, model))?.defaultReasoningEffort;
  }

  /** A thread with a history may have been left in plan mode by another process. */
  async #isPlanning(): Promise<boolean> {
    const lane = this.#lane;
    if (lane.planning === undefined) {
      const first = (await lane.recentTurns(3))
        .flatMap(({ items }) => items ?? [])
        .find((item) => item.type === "userMessage");
      lane.planning = isPlan(first?.clientId);
    }
    return lane.planning;
  }
}
