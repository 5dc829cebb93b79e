// Real turns through three hosts on PostgreSQL, while hosts are killed and frozen and the database crashes.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type ChatOutcome, createBridge } from "@codex-harness/bridge";
import { postgresStore } from "@codex-harness/postgres";
import { scriptedHome } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { cluster } from "../fleet/cluster.js";
import type { Report } from "../fleet/host.js";
import { type HostProcess, homeLike, startHost } from "../fleet/host-process.js";
import { SEED, TURNS } from "./options.js";
import { assertServersEnd } from "./servers.js";

const HOSTS = 3;
const PLACES = 3;
const SENDERS = 10;
const ROOMS_PER_SENDER = 5;
const LEASE_MS = 3000;
const MEAN_TURNS_PER_FAULT = 25;
const SILENCE_MS = 90_000;

/** Whole numbers below a limit. Each name has its own sequence, so that timing does not change what it draws. */
function randomFor(name: string): (limit: number) => number {
  let draws = 0;
  return (limit) => createHash("sha256").update(`${SEED} ${name} ${draws++}`).digest().readUInt32BE() % limit;
}

/** The messages of one conversation, in the order in which each thing befell them. */
interface Room {
  acknowledged: string[];
  run: string[];
  delivered: string[];
}
const rooms = new Map<string, Room>();
const roomOf = (message: string): Room => rooms.get(message.split(" ")[0] as string) as Room;
const outcomes = new Map<string, ChatOutcome["status"]>();
const servers: number[] = [];
const counts = new Map<string, number>();
const count = (what: string): void => void counts.set(what, (counts.get(what) ?? 0) + 1);
const completed = (): number => counts.get("completed") ?? 0;

console.log(`The fleet's seed is ${SEED}.`);
await using database = await cluster();
// The answer to "recall" lists the answers in the model's history.
await using home = await scriptedHome(
  ({ prompt, messages }) => {
    if (prompt === "recall") return JSON.stringify(messages.flatMap(({ text }) => /^Re: (.*)/.exec(text)?.[1] ?? []));
    roomOf(prompt).run.push(prompt);
    return `Re: ${prompt}`;
  },
  { record: false },
);
const store = { connectionString: database.url, leaseMs: LEASE_MS };
const shared = { store, cwd: home.cwd, codexPath: await resolveCodex(), maxConcurrentTurns: PLACES };
const homes = Array.from({ length: HOSTS }, () => homeLike(home.codexHome));
await using watcher = await createBridge({
  store: postgresStore(store),
  codex: { codexHome: home.codexHome },
  cwd: home.cwd,
  maxConcurrentTurns: 0,
});

const failure = new AbortController();
const failed = new Promise<never>((_, reject) => {
  failure.signal.onabort = () => reject(failure.signal.reason);
});
const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal: failure.signal });
const silence = setTimeout(() => {
  const open = [...rooms.values()].flatMap((room) => room.acknowledged).filter((message) => !outcomes.has(message));
  failure.abort(new Error(`The fleet hung, with no outcome for: ${open.join(", ")}`));
}, SILENCE_MS).unref();

function hear(report: Report): void {
  if (report.type === "server") servers.push(report.pid);
  if (report.type === "reply" && report.text.startsWith("Re: "))
    rooms.get(report.conversationId)?.delivered.push(report.text.slice("Re: ".length));
}

const hosts: HostProcess[] = [];
const hostAt = (at: number): HostProcess => hosts[at] as HostProcess;
async function start(at: number): Promise<void> {
  hosts[at] = await startHost({ ...shared, codexHome: homes[at] as string }, hear);
  void hostAt(at).ended.then((how) => how === 0 || how === "SIGKILL" || failure.abort(new Error("A host crashed.")));
}

async function keepSending(sender: number): Promise<void> {
  const [random, route] = [randomFor(`sender ${sender}`), randomFor(`route ${sender}`)];
  while (completed() < TURNS) {
    const conversationId = `room-${sender}-${random(ROOMS_PER_SENDER)}`;
    const room = rooms.get(conversationId) ?? { acknowledged: [], run: [], delivered: [] };
    rooms.set(conversationId, room);
    const burst = Array.from(
      { length: 1 + random(3) },
      (_, at) => `${conversationId} ${room.acknowledged.length + at}`,
    );
    for (const text of burst) {
      // As a chat service does, it repeats a message until some host acknowledges it in time.
      const post = () => Promise.race([hostAt(route(HOSTS)).post({ conversationId, text }), sleep(1000, "Too slow")]);
      while (await post()) await pause(100);
      room.acknowledged.push(text);
    }
    for (const text of burst) {
      const { status, error } = await outcomeOf(conversationId, text);
      outcomes.set(text, status);
      count(error ? `${status} (${error.code})` : status);
      silence.refresh();
    }
  }
}

async function outcomeOf(conversationId: string, id: string): Promise<ChatOutcome> {
  for (; ; await pause(100)) {
    const asking = watcher.conversation(conversationId).outcome(id);
    const outcome = await asking.catch((error) => (error.code === "store_failed" ? undefined : Promise.reject(error)));
    if (outcome) return outcome;
  }
}

/** A freeze or an outage lasts up to twice the lease, so that some end within it. */
async function keepBreaking(): Promise<void> {
  const random = randomFor("faults");
  for (;;) {
    const due = completed() + random(2 * MEAN_TURNS_PER_FAULT);
    while (completed() < Math.min(due, TURNS)) await pause(20);
    if (completed() >= TURNS) return;
    const [kind, at, lastsMs] = [random(5), random(HOSTS), random(2 * LEASE_MS)];
    await pause(random(200));
    if (kind < 2) {
      count("hosts killed");
      await hostAt(at)[Symbol.asyncDispose]();
      // Half come back on a new machine.
      if (kind === 0) homes[at] = homeLike(home.codexHome);
      await start(at);
    } else if (kind < 4) {
      count("hosts frozen");
      hostAt(at).signal("SIGSTOP");
      await pause(lastsMs);
      hostAt(at).signal("SIGCONT");
    } else {
      count("database crashes");
      await database.crash();
      await pause(lastsMs);
      await database.start();
    }
  }
}

async function recall(id: string): Promise<[string, string[]]> {
  const { text, error } = await watcher.conversation(id).send("recall");
  if (error) throw error;
  silence.refresh();
  return [id, JSON.parse(text)];
}

async function run(): Promise<Map<string, string[]>> {
  await Promise.all(homes.map((_, at) => start(at)));
  await Promise.all([keepBreaking(), ...Array.from({ length: SENDERS }, (_, sender) => keepSending(sender))]);
  const histories = new Map(await Promise.all([...rooms.keys()].map(recall)));
  assert.deepEqual(await Promise.all(hosts.map((host) => host.drain())), Array(HOSTS).fill(0), "A drain failed.");
  return histories;
}

const histories = await Promise.race([run(), failed]).finally(async () => {
  failure.abort();
  clearTimeout(silence);
  await Promise.all(hosts.map((host) => host[Symbol.asyncDispose]()));
  console.log(Object.fromEntries(counts));
});
await assertServersEnd(servers, home.codexHome);

const isCompleted = (message: string): boolean => outcomes.get(message) === "completed";
for (const [id, { acknowledged, run, delivered }] of rooms) {
  const done = acknowledged.filter(isCompleted);
  const { entries } = await watcher.conversation(id).transcript({ limit: Infinity });
  const transcribed = entries.flatMap((entry) => (entry.type === "user" ? entry.text : []));
  const expected = acknowledged.filter((message) => isCompleted(message) || run.includes(message));
  assert.deepEqual(run, expected, `The model of ${id} did not get each message once and in order.`);
  assert.deepEqual([...new Set(delivered)], done, `The replies of ${id} were not all delivered in order.`);
  assert.deepEqual(transcribed.filter(isCompleted), done, `The transcript of ${id} is wrong.`);
  assert.deepEqual(histories.get(id)?.filter(isCompleted), done, `The model's history of ${id} is wrong.`);
}
const cut = [...outcomes].filter(([message]) => !isCompleted(message));
assert.deepEqual(
  cut.filter(([, status]) => status !== "lost"),
  [],
  "Messages ended neither completed nor lost.",
);
const times = (what: string): number => counts.get(what) ?? 0;
const maxCut = PLACES * (times("hosts killed") + times("hosts frozen") + HOSTS * times("database crashes"));
assert.ok(cut.length <= maxCut, `${cut.length} turns were lost, and the faults can have cut only ${maxCut}.`);
const repeats = [...rooms.values()].reduce((sum, { delivered }) => sum + delivered.length, 0) - completed();
console.log(
  `${completed()} turns in ${rooms.size} conversations on ${HOSTS} hosts ran once and in order. Repeated replies: ${repeats}.`,
);
