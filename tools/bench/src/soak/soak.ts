// Real turns through one host on a file store, or three on PostgreSQL, while all that they stand on breaks at random.
import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createBridge } from "@codex-harness/bridge";
import { httpError, scriptedHome } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { cluster } from "../fleet/cluster.js";
import type { Answer, Report, Request } from "../fleet/host.js";
import { type HostProcess, homeLike, startHost } from "../fleet/host-process.js";
import { storeAt } from "../fleet/store.js";
import { Audit } from "./audit.js";
import { RECALL, respond } from "./model.js";
import { LEASE_MS, randomFor, SEED, TURNS } from "./options.js";
import { assertServersEnd, liveServers } from "./servers.js";

const PLACES = 9;
const SENDERS = 10;
const ROOMS_PER_SENDER = 5;
const MEAN_TURNS_PER_FAULT = 25;
/** It outlasts the longest back-off. */
const SILENCE_MS = 120_000;

export async function soak(name: string): Promise<void> {
  console.log(`The soak "${name}" has the seed ${SEED}.`);
  let outage: number | undefined;
  await using database = name === "fleet" ? await cluster() : undefined;
  await using home = await scriptedHome((request) => (outage ? httpError(outage) : respond(request)), {
    record: false,
  });
  const store = database ? { connectionString: database.url, leaseMs: LEASE_MS } : join(home.codexHome, "store");
  const homes = Array.from({ length: database ? 3 : 1 }, () => homeLike(home.codexHome));
  const shared = { store, cwd: home.cwd, codexPath: await resolveCodex(), maxConcurrentTurns: PLACES / homes.length };

  const [audit, servers, hosts] = [new Audit(), [] as number[], [] as HostProcess[]];
  const counts: Record<string, number> = {};
  const count = (what: string): void => void Object.assign(counts, { [what]: (counts[what] ?? 0) + 1 });
  const failure = new AbortController();
  setMaxListeners(0, failure.signal);
  const failed = new Promise<never>((_, reject) => {
    failure.signal.onabort = () => reject(failure.signal.reason);
  });
  const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal: failure.signal });
  const silence = setTimeout(() => {
    const open = [...audit.acknowledged.values()].flat().filter((message) => !audit.endings.has(message));
    failure.abort(new Error(`The soak hung, with no outcome for: ${open.join(", ")}`));
  }, SILENCE_MS).unref();

  function hear(report: Report): void {
    if (report.type === "server") servers.push(report.pid);
    if (report.type === "notice") count(`notices of ${report.notice}`);
    audit.hear(report);
  }

  const hostAt = (at: number): HostProcess => hosts[at] as HostProcess;
  async function start(at: number): Promise<void> {
    hosts[at] = await startHost({ ...shared, codexHome: homes[at] as string }, hear);
    void hostAt(at).ended.then((how) => how === 0 || how === "SIGKILL" || failure.abort(new Error("A host crashed.")));
  }

  /** As a chat service does, it repeats a request until some host answers it in time. */
  const route = randomFor("route");
  async function ask(request: Request): Promise<Answer> {
    for (; ; await pause(100)) {
      const answering = hostAt(route(homes.length)).post(request);
      const answer = await (request.wait ? answering : Promise.race([answering, sleep(LEASE_MS / 3)]));
      if (answer && !answer.error) return answer;
    }
  }

  async function keepSending(sender: number): Promise<void> {
    const [random, queueMode] = [randomFor(`sender ${sender}`), sender % 2 ? "steer" : "followup"] as const;
    while (audit.endings.size < TURNS) {
      const conversationId = `room-${sender}-${random(ROOMS_PER_SENDER)}`;
      const sent = audit.acknowledged.get(conversationId) ?? [];
      const burst = Array.from({ length: 1 + random(3) }, (_, at) => `${conversationId} ${sent.length + at}`);
      audit.acknowledged.set(conversationId, sent);
      for (const text of burst) {
        await ask({ conversationId, text, queueMode });
        sent.push(text);
        await pause(random(200));
      }
      for (const text of burst) {
        audit.endings.set(text, (await ask({ conversationId, text, wait: true })).failure);
        silence.refresh();
      }
    }
  }

  const random = randomFor("faults");
  const faults: Record<string, (at: number, lastsMs: number) => Promise<unknown>> = {
    async "hosts killed"(at) {
      await hostAt(at)[Symbol.asyncDispose]();
      // Half come back on a new machine.
      if (random(2)) homes[at] = homeLike(home.codexHome);
      await start(at);
    },
    async "hosts frozen"(at, lastsMs) {
      hostAt(at).signal("SIGSTOP");
      await pause(lastsMs);
      hostAt(at).signal("SIGCONT");
    },
    async deploys(at) {
      assert.equal(await hostAt(at).drain(), 0, "A drain failed.");
      await start(at);
    },
    async "servers killed"() {
      const live = liveServers(servers, home.codexHome);
      if (live.length > 0) process.kill(live[random(live.length)] as number, "SIGKILL");
    },
    async "provider outages"(_, lastsMs) {
      outage = random(2) ? 429 : 503;
      await pause(lastsMs);
      outage = undefined;
    },
  };
  if (database)
    faults["database crashes"] = (_, lastsMs) =>
      database
        .crash()
        .then(() => pause(lastsMs))
        .then(database.start);

  /** Each kind comes in its turn. A freeze or an outage lasts up to twice the lease, so that some end within it. */
  async function keepBreaking(): Promise<void> {
    for (let left: string[] = []; ; ) {
      const due = audit.endings.size + random(2 * MEAN_TURNS_PER_FAULT);
      while (audit.endings.size < Math.min(due, TURNS)) await pause(20);
      if (audit.endings.size >= TURNS) return;
      if (left.length === 0) left = Object.keys(faults);
      const [kind = ""] = left.splice(random(left.length), 1);
      await pause(random(200));
      count(kind);
      await faults[kind]?.(random(homes.length), random(2 * LEASE_MS));
    }
  }

  async function recall(conversationId: string): Promise<[string, string[]]> {
    const { text = "", failure: why } = await ask({ conversationId, text: RECALL, wait: true });
    assert.ifError(why);
    silence.refresh();
    return [conversationId, JSON.parse(text)];
  }

  async function run(): Promise<[string, string[]][]> {
    await Promise.all(homes.map((_, at) => start(at)));
    await Promise.all([keepBreaking(), ...Array.from({ length: SENDERS }, (_, sender) => keepSending(sender))]);
    const histories = await Promise.all([...audit.acknowledged.keys()].map(recall));
    for (const how of await Promise.all(hosts.map((host) => host.drain()))) assert.equal(how, 0, "A drain failed.");
    return histories;
  }

  const histories = await Promise.race([run(), failed]).finally(async () => {
    failure.abort();
    clearTimeout(silence);
    await Promise.all(hosts.map((host) => host[Symbol.asyncDispose]()));
    console.log(counts);
  });
  await assertServersEnd(servers, home.codexHome);

  await using reader = await createBridge({ store: storeAt(store), maxConcurrentTurns: 0 });
  const broken: string[] = [];
  for (const [id, history] of histories) {
    const { entries } = await reader.conversation(id).transcript({ limit: Infinity });
    const transcript = entries.flatMap((entry) => (entry.type === "user" && entry.text !== RECALL ? entry.text : []));
    broken.push(...audit.faultsOf(id, { history, transcript }));
  }
  assert.equal(broken.length, 0, broken.join("\n"));
  console.log(
    `${audit.endings.size} messages in ${histories.length} conversations completed, each once in the history and with one reply.`,
    `No tool ran twice, and ${audit.unpaid} calls were cut before they began.`,
  );
}
