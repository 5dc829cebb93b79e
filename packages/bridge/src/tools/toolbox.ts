import type { Codex, Tool } from "@codex-harness/runtime";
import { Toolbox as PlainToolbox, type ToolForm } from "@codex-harness/runtime/internal";
import { heartbeatTool, messageTool } from "./built-in.js";
import { firstReleaseFingerprint, isFromFirstRelease, toolsFingerprint } from "./identity.js";
import { toolsInRollout } from "./rollout.js";

/** The host's tools and the bridge's own, with what tells this set from another. */
export class Toolbox extends PlainToolbox {
  /** Codex fixes a thread's tools when it starts, so a binding records which set that was. Wording does not count. */
  readonly fingerprint: string;
  readonly builtIn: string[];
  readonly #inForm: (form: ToolForm) => Toolbox;
  #plain: Toolbox | undefined;

  constructor(tools: Tool[], prefix: string, visibleReplies: "automatic" | "message_tool", form?: ToolForm) {
    const builtIn = visibleReplies === "message_tool" ? [heartbeatTool, messageTool] : [heartbeatTool];
    super([...tools, ...builtIn], prefix, form);
    this.#inForm = (other) => new Toolbox(tools, prefix, visibleReplies, other);
    this.builtIn = builtIn.map(({ name }) => name);
    this.fingerprint = toolsFingerprint(this.specs, this.builtIn);
  }

  /**
   * The form for a turn. A thread with plain functions serves any model. One with namespaces is given up only for a
   * model that Codex's catalog lacks, and only if the turn has a use for a tool.
   */
  formFor({ stored, isForeign, isHeartbeat }: { stored?: string; isForeign: boolean; isHeartbeat: boolean }): Toolbox {
    if (!isForeign && !stored) return this;
    this.#plain ??= this.#inForm({ plain: true, showAll: true });
    const hasUse = isHeartbeat || this.all.some(({ tool }) => tool !== heartbeatTool);
    return stored === this.#plain.fingerprint || (isForeign && (!stored || hasUse)) ? this.#plain : this;
  }

  /** Whether a stored thread has these tools. If it has, store `fingerprint` in place of one that differs. */
  async matches(thread: { id: string; tools: string }, codex: Codex, signal?: AbortSignal): Promise<boolean> {
    if (!isFromFirstRelease(thread.tools)) return thread.tools === this.fingerprint;
    if (thread.tools === firstReleaseFingerprint(this.specs, this.builtIn)) return true;
    // The older kind of fingerprint covers descriptions too, so only the rollout can show whether more has changed.
    const started = await toolsInRollout(codex, thread.id, signal);
    return started !== undefined && toolsFingerprint(started, this.builtIn) === this.fingerprint;
  }
}
