import { mergeConfig } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import type { Codex } from "../client/codex.js";
import { listSkills } from "../confinement/prompt-files.js";
import type { ThreadOptions } from "../thread/options.js";
import type { Thread } from "../thread/thread.js";

/** Keeps the skills of the code under review off. Codex loads them though it is untrusted, and has no switch for all. */
export class RepoSkills {
  readonly #codex: Codex;
  readonly #cwd: string;
  readonly #homeRules: unknown[];
  #off = new Set<string>();

  /** `homeRules` is the `skills.config` that is in force, which a thread's own would replace. */
  constructor(codex: Codex, cwd: string, homeRules: unknown[]) {
    this.#codex = codex;
    this.#cwd = cwd;
    this.#homeRules = homeRules;
  }

  /** The paths of the skills that are not off yet. */
  async findNew(signal?: AbortSignal): Promise<string[]> {
    const skills = await listSkills(this.#codex, this.#cwd, { signal });
    return skills.flatMap(({ scope, path }) => (scope === "repo" && !this.#off.has(path) ? path : []));
  }

  /** Starts a thread, or loads the `old` one anew, with these skills off too. */
  async open(paths: string[], options: ThreadOptions, old?: Thread): Promise<Thread> {
    const off = new Set([...this.#off, ...paths]);
    const rules = [...this.#homeRules, ...[...off].map((path) => ({ path, enabled: false }))];
    const without = { ...options, config: mergeConfig(options.config, { "skills.config": rules }) };
    const thread = await (old ? this.#reload(old, without) : this.#codex.startThread(without));
    this.#off = off;
    return thread;
  }

  async #reload(old: Thread, options: ThreadOptions): Promise<Thread> {
    try {
      return await this.#codex.resumeThread(old.id, { ...options, params: undefined });
    } catch (error) {
      // A thread with no turn has no file to load. Making Codex write one would put the skills' descriptions into it.
      if ((error as CodexError).code !== "thread_not_found") throw error;
      const thread = await this.#codex.startThread(options);
      await old.close();
      return thread;
    }
  }
}
