import { inOrder } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { type ArchiveGuard, type HistoryOptions, planBranch } from "@codex-harness/supervision";
import { withServer } from "@codex-harness/supervision/internal";
import type { TaskBody } from "../state/commands.js";
import type { State } from "../state/state.js";
import type { Supervised } from "../thread/supervised.js";

export interface BranchAccess {
  supervised: Supervised;
  /** Every stored conversation. A damaged one is an error, since it might be a branch. */
  states(): AsyncIterable<[id: string, state: State]>;
  /** Runs a task that is refused while the conversation has other work. */
  run(conversationId: string, task: TaskBody, held?: () => Promise<void>): Promise<void>;
}

/** Conversations that carry on a thread of the supervised home. */
export class Branches {
  readonly #access: BranchAccess;
  readonly #oneAtATime = inOrder();

  constructor(access: BranchAccess) {
    this.#access = access;
  }

  /** Resolves to the id of the thread's branch: the one that it has, or else a new one under `conversationId`. */
  open(sourceId: string, conversationId: string, options: HistoryOptions): Promise<string> {
    const { supervised, run } = this.#access;
    return this.#oneAtATime(() =>
      withServer(supervised.pool, options.signal, async (codex) => {
        const connection = supervised.nameOf(codex);
        const [existing] = await this.#where(
          ({ branch }) => branch?.sourceId === sourceId && branch.connection === connection,
        );
        if (existing !== undefined) return existing;
        const pending = await planBranch(codex, sourceId, options);
        await run(conversationId, { type: "branch", branch: { sourceId, connection, pending } });
        return conversationId;
      }),
    );
  }

  /** Refuses while a conversation needs one of the threads, and otherwise holds the owners until the archive is done. */
  readonly guardArchive: ArchiveGuard = async (threadIds, archive) => {
    const among = (id: string | undefined): boolean => threadIds.includes(id ?? "");
    const [waiting] = await this.#where(({ branch }) => among(branch?.pending && branch.sourceId));
    if (waiting !== undefined) {
      const message = `Conversation ${JSON.stringify(waiting)} has yet to branch from this thread. Send it a message, or forget it.`;
      throw new CodexError("action_refused", message);
    }
    const owners = await this.#where(({ thread }) => among(thread?.id));
    await owners.reduce(
      (work: () => Promise<void>, id) => () => this.#access.run(id, { type: "hold" }, work),
      archive,
    )();
  };

  async #where(fits: (state: State) => boolean): Promise<string[]> {
    const found: string[] = [];
    for await (const [id, state] of this.#access.states()) if (fits(state)) found.push(id);
    return found;
  }
}
