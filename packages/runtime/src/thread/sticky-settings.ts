import { CodexError, type CollaborationMode, type TurnStartParams } from "@codex-harness/protocol";
import { catalogEntry } from "../link/models.js";
import { isPlan } from "../turn/client-id.js";
import type { Lane } from "./lane.js";
import type { TurnOptions, TurnSettings } from "./options.js";

type Params = Pick<TurnStartParams, "model" | "effort" | "serviceTier" | "collaborationMode">;

/** The thread's own settings, or else those that Codex resolved when it was opened. */
export interface OwnSettings {
  model: string;
  effort: string | undefined;
  serviceTier: string | null;
}

/** Codex keeps a turn's model, effort, tier and mode for later turns, so once changed they have to be set back. */
export class StickySettings {
  readonly #lane: Lane;
  readonly #own: OwnSettings;
  readonly #changed = { model: false, effort: false, serviceTier: false };
  /** Whether a resume would take the last turn's settings for the thread's. */
  #isAstray = false;

  constructor(lane: Lane, own: OwnSettings) {
    this.#lane = lane;
    this.#own = own;
  }

  async paramsFor({ mode, params }: TurnOptions, settings: TurnSettings): Promise<Params> {
    if (mode !== undefined && mode !== "plan" && mode !== "default") {
      throw new CodexError("invalid_option", `mode is ${JSON.stringify(mode)}. Use plan or default.`);
    }
    const model = settings.model ?? (this.#changed.model ? this.#own.model : undefined);
    const effort = settings.effort ?? (this.#changed.effort ? await this.#ownEffort(model) : undefined);
    const serviceTier = this.#changed.serviceTier ? this.#own.serviceTier : undefined;
    const given = params?.collaborationMode;
    if (mode !== "plan" && (given || !(await this.#isPlanning())))
      return { model, effort, serviceTier, collaborationMode: given };
    // A mode overrides the turn's model and effort. With no text, Codex gives its own for the mode.
    const collaborationMode: CollaborationMode = {
      mode: mode ?? "default",
      settings: {
        model: model ?? this.#own.model,
        reasoning_effort: effort ?? this.#own.effort ?? null,
        developer_instructions: null,
      },
    };
    return { model, effort, serviceTier, collaborationMode };
  }

  /** Call when the turn is sent. */
  noteSent({ model, effort, mode, params }: TurnOptions): void {
    const sent = { model: params?.model ?? model, effort: params?.effort ?? effort, serviceTier: params?.serviceTier };
    for (const name of ["model", "effort", "serviceTier"] as const) {
      this.#changed[name] ||= sent[name] !== undefined;
      // A tier of null asks for the one that Codex calls "default".
      this.#isAstray ||= sent[name] !== undefined && (sent[name] ?? "default") !== (this.#own[name] ?? "default");
    }
    this.#lane.planning ||= mode === "plan";
  }

  /** Call when the turn has ended. The next turn may be another handle's, or another process's. */
  putBack(): Promise<void> | undefined {
    if (!this.#isAstray) return undefined;
    this.#isAstray = false;
    const { link, threadId } = this.#lane;
    const { connection, interruptGraceMs: timeoutMs } = link;
    const update = async (): Promise<void> => {
      const params = { ...this.#own, effort: await this.#ownEffort(), threadId };
      await connection.request("thread/settings/update", params, { needs: [], timeoutMs });
    };
    return update().catch((error) => connection.log.failure("Putting back the thread's model", error));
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
