import type { Target } from "../clients/client.js";
import { sql } from "./cluster.js";
import { assertAnswered, type HostProcess, homeLike, startHost } from "./host-process.js";

/** The settings of a cluster that `throughput` runs on. */
export const COUNT_STATEMENTS = ["shared_preload_libraries=pg_stat_statements"];

const CONVERSATIONS = 32;
const WARM_UP_ROUNDS = 4;
const ROUNDS = 10;

/** Each conversation has one message under way, and sends them through the hosts in rotation. */
export async function throughput({ cwd, codexPath, codexHome }: Target, url: string, count: number) {
  const store = { connectionString: url, schema: `hosts_${count}` };
  const setup = { store, cwd, codexPath, maxConcurrentTurns: CONVERSATIONS / count };
  const hosts: HostProcess[] = [];
  const send = (rounds: number) =>
    Promise.all(
      Array.from({ length: CONVERSATIONS }, async (_, room) => {
        for (let round = 0; round < rounds; round++) {
          const request = { conversationId: `room-${room}`, text: crypto.randomUUID(), wait: true };
          assertAnswered(await (hosts[(room + round) % count] as HostProcess).post(request));
        }
      }),
    );
  try {
    while (hosts.length < count) hosts.push(await startHost({ ...setup, codexHome: homeLike(codexHome) }));
    await send(WARM_UP_ROUNDS);
    await sql(url, "CREATE EXTENSION IF NOT EXISTS pg_stat_statements");
    await sql(url, "SELECT pg_stat_statements_reset()");
    const start = performance.now();
    await send(ROUNDS);
    const [seconds, messages] = [(performance.now() - start) / 1000, CONVERSATIONS * ROUNDS];
    const [row] = await sql<{ calls: string }>(url, "SELECT sum(calls) AS calls FROM pg_stat_statements");
    return { perSecond: messages / seconds, statements: Number(row?.calls) / messages };
  } finally {
    await Promise.all(hosts.map((host) => host.drain()));
  }
}
