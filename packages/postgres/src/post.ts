import { setTimeout as sleep } from "node:timers/promises";
import { commandColumns, keyOf, type Limits, type NewCommand, type Store } from "@codex-harness/bridge/internal";
import { backoffMs } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { mayLand, sqlStateOf } from "./database.js";
import type { Hub } from "./hub.js";
import { POST } from "./statements.js";

type Verdict = Awaited<ReturnType<Store["post"]>>;

interface Posted {
  /** Null when the statement came after its deadline. */
  verdict: Verdict | null;
  posted: string | null;
  owner: string | null;
  now: number;
}

/** Another post has stored the same token or key at the same moment, and the next try sees it. */
const UNIQUE_VIOLATION = "23505";
const MAX_LATE = 3;

/**
 * A statement that got no reply may still reach the database, after later ones. So each carries a deadline on the
 * database's clock, and while one is in doubt the caller is told nothing but that the command is stored.
 */
export async function post(hub: Hub, id: string, command: NewCommand, limits: Limits): Promise<Verdict> {
  const { database } = hub;
  const key = keyOf(id);
  const { token, message_key, unique_key, size, due_at, ids, body, data } = commandColumns(command);
  const patienceMs = Math.max(3000, Math.min(database.leaseMs, 15_000));
  let [deadline, isInDoubt, lateTries] = [0, false, 0];
  const values = (): unknown[] => {
    // The wait for a connection does not count.
    if (!isInDoubt) deadline = database.now + patienceMs;
    const about = [key, JSON.stringify(id), Date.now(), deadline, limits.count, limits.size, hub.channel, hub.name];
    return [...about, token, message_key, unique_key, size, due_at, ids, body, data];
  };

  for (let attempt = 0; ; attempt++) {
    try {
      const [row] = await database.query<Posted>(POST, values);
      const { verdict, posted, owner, now } = row as Posted;
      database.setClock(now);
      // For a token that was known, the poll finds the owner.
      if (posted !== null) hub.commandCame(key, Number(posted), owner);
      if (verdict === "stored") return verdict;
      if (now >= deadline) isInDoubt = false;
      if (verdict && !isInDoubt) return verdict;
      if (!verdict && ++lateTries === MAX_LATE)
        throw new CodexError("store_failed", "PostgreSQL did not store the command in time.", { retryable: true });
    } catch (error) {
      if (lateTries === MAX_LATE) throw error;
      if (sqlStateOf(error) === UNIQUE_VIOLATION && attempt < 100) continue;
      isInDoubt ||= mayLand(error as CodexError);
      if (!isInDoubt || database.now >= deadline) throw error;
    }
    await sleep(backoffMs(Math.min(attempt, 2)));
  }
}
