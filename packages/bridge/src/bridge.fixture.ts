import { createBridge, memoryStore, tool } from "@codex-harness/bridge";
import { postgresStore } from "@codex-harness/postgres";
import { listening, proxy } from "../../../test/listening.js";
import { newSchema } from "../../../test/postgres.js";
import { closing, fake, folder, gate, home } from "../../../test/support.js";

/** An empty store: SQLite, or a schema of its own where `--mode postgres` has started a server. */
export function newStore() {
  const connectionString = process.env.TEST_STORE_URL;
  return connectionString ? postgresStore({ connectionString, schema: newSchema() }) : memoryStore();
}

/** That store, with `around(change, commit)` in place of each commit. */
export function withCommits(store, around) {
  const wrap = (claim) => {
    const commit = claim.commit.bind(claim);
    return Object.assign(claim, { commit: async (change) => around(change, () => commit(change)) });
  };
  const join = async (listener) => {
    const member = await store.join(listener);
    const claim = member.claim.bind(member);
    return Object.assign(member, { claim: async (wanted) => (await claim(wanted)).map(wrap) });
  };
  return { ...store, join };
}

/** With no logger, each failure that a test provokes would be a process warning. */
const QUIET = { warn() {} };

export const weather = (changes) =>
  tool({
    name: "weather",
    description: "Tells the weather in a city",
    input: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
    run: ({ city }) => `Sunny in ${city}`,
    ...changes,
  });

/** Makes bridges on one store, whose host records. `restart` closes the last and gives the new one's conversation. */
async function bridgesOn(place, codex, options) {
  const [delivered, notices] = [[], []];
  const recording = { deliver: (_, reply) => delivered.push(reply), onNotice: (notice) => notices.push(notice) };
  const made = { ...place, store: options.store ?? newStore(), delivered, notices };
  made.another = async (changes) => {
    const all = { store: made.store, cwd: place.cwd, steerQuietMs: 1, logger: QUIET, ...options, ...changes };
    const host = { ...recording, ...all.host };
    const bridge = closing(await createBridge({ ...all, codex: { ...codex, ...all.codex }, host }));
    return { bridge, chat: bridge.conversation("room") };
  };
  made.restart = async (changes) => {
    await made.bridge?.close();
    return Object.assign(made, await made.another(changes)).chat;
  };
  await made.restart();
  return made;
}

/** A bridge on the real binary. */
export async function realBridge(script, { home: homeOptions, ...options } = {}) {
  const { codexHome, cwd, model } = await home(script, homeOptions);
  return bridgesOn({ codexHome, cwd, model }, { codexHome }, options);
}

/** A bridge on a listening server of the real binary. `drop` cuts its socket. */
export async function socketBridge(script, { passes, home: homeOptions, ...options } = {}) {
  const { codexHome, cwd, model } = await home(script, homeOptions);
  const { url, drop } = await proxy((await listening({ codexHome })).url, passes);
  return bridgesOn({ codexHome, cwd, model, url, drop }, { url }, options);
}

/** A bridge on the fake server, for faults and for many messages. */
export async function fakeBridge(behaviour, options = {}) {
  const server = await fake(behaviour);
  return bridgesOn({ server }, { codexPath: server.codexPath, codexHome: folder() }, options);
}

/** Resolves when the conversation's owner has read all that was posted to it. */
export const caughtUp = (chat) => chat.configure({});

/** Give `codex` to a bridge, and `steered` resolves when Codex has accepted a steer. */
export function steerWatch() {
  const { promise, open } = gate();
  return { steered: promise, codex: { onTraffic: ({ message }) => message.result?.turnId && open() } };
}

export { MODELS } from "../../../test/support.js";

/** The servers that a bridge has started, from its log. */
export const pidsIn = ({ lines }) => lines.flatMap((line) => /as process (\d+)/.exec(line)?.[1] ?? []).map(Number);

export const echo = ({ prompt, toolOutput }) => toolOutput ?? `Re: ${prompt}`;

/** The transcript as short lines. */
export const linesOf = async (chat) =>
  (await chat.transcript()).entries.map((entry) => `${entry.type}: ${entry.text ?? entry.phase}`);

export const allText = ({ messages }) => messages.map(({ text }) => text).join("\n");

export const textsOf = (all) => all.map(({ text }) => text);
export const promptsOf = ({ requests }) => requests.map(({ prompt }) => prompt);

/** How often a request's history has this message of the user's. */
export const timesSaid = ({ messages }, text) =>
  messages.filter((one) => one.role === "user" && one.text.split("\n").includes(text)).length;
