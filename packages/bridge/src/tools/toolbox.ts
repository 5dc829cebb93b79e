import type { Codex, Tool } from "@codex-harness/runtime";
import { Toolbox as PlainToolbox } from "@codex-harness/runtime/internal";
import { heartbeatTool, messageTool } from "./built-in.js";
import { firstReleaseFingerprint, isFromFirstRelease, toolsFingerprint } from "./identity.js";
import { toolsInRollout } from "./rollout.js";

/** The host's tools and the bridge's own, with what tells this set from another. */
export class Toolbox extends PlainToolbox {
  /** Codex fixes a thread's tools when it starts, so a binding records which set that was. Wording does not count. */
  readonly fingerprint: string;
  readonly builtIn: string[];

  constructor(tools: Tool[], prefix: string, visibleReplies: "automatic" | "message_tool") {
    const builtIn = visibleReplies === "message_tool" ? [heartbeatTool, messageTool] : [heartbeatTool];
    super([...tools, ...builtIn], prefix);
    this.builtIn = builtIn.map(({ name }) => name);
    this.fingerprint = toolsFingerprint(this.specs, this.builtIn);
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
