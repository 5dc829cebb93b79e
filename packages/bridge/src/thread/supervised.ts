import { CodexError } from "@codex-harness/protocol";
import type { Codex, ConnectOptions, Pool } from "@codex-harness/runtime";
import { isArchived } from "@codex-harness/runtime/internal";
import { readThread, withServer } from "@codex-harness/supervision/internal";
import { parseAddress } from "@codex-harness/transport/internal";
import type { Branch } from "../state/branch.js";
import type { State } from "../state/state.js";

/** The connection on which branches run. A branch is served by it or not at all. */
export class Supervised {
  readonly options: ConnectOptions;
  readonly #pool: Pool | undefined;

  constructor(pool: Pool | undefined, options: ConnectOptions = {}) {
    this.#pool = pool;
    this.options = options;
  }

  get pool(): Pool {
    if (this.#pool) return this.#pool;
    throw new CodexError("branch_unavailable", "Branches need the bridge's supervision option, which is off.");
  }

  /** Tells one Codex home, reached in one way, from any other. */
  nameOf(codex: Codex): string {
    const { url, allowInsecure } = this.options;
    return `${codex.codexHome} over ${url === undefined ? "stdio" : parseAddress(url, allowInsecure).name}`;
  }

  check(codex: Codex, { connection }: Branch): void {
    const now = this.nameOf(codex);
    if (connection !== now)
      throw new CodexError(
        "branch_unavailable",
        `This branch lives in ${connection}, but supervision now uses ${now}.`,
      );
  }

  /** Refuses what would cut a branch from its thread or its model, until that thread is archived or deleted. */
  async requireUnlocked({ branch, thread }: Pick<State, "branch" | "thread">, what: string): Promise<void> {
    if (!branch) return;
    const released = async (codex: Codex): Promise<boolean> => {
      this.check(codex, branch);
      if (!thread) return false;
      return readThread(codex, thread.id).then(
        isArchived,
        (error: CodexError) => error.code === "thread_not_found" || Promise.reject(error),
      );
    };
    if (await withServer(this.pool, undefined, released)) return;
    const until = thread ? `until its thread ${thread.id} is archived` : "before its first message";
    throw new CodexError("branch_locked", `${what} is refused for a branch ${until}.`);
  }
}
