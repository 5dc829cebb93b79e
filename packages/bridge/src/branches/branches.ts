import { randomUUID } from "node:crypto";
import { inOrder } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";
import { type ArchiveGuard, type HistoryOptions, planBranch } from "@codex-harness/supervision";
import { withServer } from "@codex-harness/supervision/internal";
import { copyHistory } from "../codex/opening.js";
import type { Supervised } from "../codex/supervised.js";
import type { Claim } from "../ledger/claim.js";
import type { Conversations } from "../runner/conversations.js";
import type { Binding } from "../state/binding.js";

/** Conversations that carry on a thread of the supervised home. */
export class Branches {
  readonly #conversations: Conversations;
  readonly #supervised: Supervised;
  readonly #oneAtATime = inOrder();

  constructor(conversations: Conversations, supervised: Supervised) {
    this.#conversations = conversations;
    this.#supervised = supervised;
  }

  /** Resolves to the id of the thread's branch: the one that it has, or else a new one under `conversationId`. */
  open(threadId: string, conversationId: string, options: HistoryOptions): Promise<string> {
    return this.#oneAtATime(() =>
      withServer(this.#supervised.pool, options.signal, async (codex) => {
        const connection = this.#supervised.nameOf(codex);
        const [existing] = await this.#where(
          ({ branch }) => branch?.sourceId === threadId && branch.connection === connection,
        );
        if (existing !== undefined) return existing;
        await this.#whileIdle(conversationId, (claim) =>
          this.#begin({ conversationId, claim, codex }, threadId, options),
        );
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
    await owners.reduce((work: () => Promise<void>, id) => () => this.#whileIdle(id, work), archive)();
  };

  /** Makes an unused conversation a pending branch of a thread. */
  async #begin(
    { conversationId, claim, codex }: { conversationId: string; claim: Claim; codex: Codex },
    sourceId: string,
    options: HistoryOptions,
  ): Promise<void> {
    const { thread, branch } = await claim.binding.read();
    if (thread || branch || (await claim.transcript.size()) > 0) {
      throw new CodexError(
        "action_refused",
        `Conversation ${JSON.stringify(conversationId)} is in use. Give the branch a new id.`,
      );
    }
    const pending = await planBranch(codex, sourceId, options);
    await claim.binding.update(() => ({ branch: { sourceId, connection: this.#supervised.nameOf(codex), pending } }));
    await copyHistory(claim.transcript, pending);
  }

  /** The conversations whose binding fits. A damaged one is an error, since it might have fitted. */
  async #where(fits: (binding: Binding) => boolean): Promise<string[]> {
    const found: string[] = [];
    for (const id of await this.#conversations.ids())
      if (fits(await this.#conversations.read(id, ({ claim }) => claim.binding.read()))) found.push(id);
    return found;
  }

  /** Runs work with the conversation to itself and its thread let go. It is refused while there is other work. */
  async #whileIdle(id: string, work: (claim: Claim) => Promise<void>): Promise<void> {
    const { result } = await this.#conversations.post(
      id,
      () => ({ type: "job", job: { type: "hold", id: randomUUID(), durable: false } }),
      { held: (session, claim) => session.letGo().then(() => work(claim)) },
    );
    const { error } = await result();
    if (error) throw error;
  }
}
