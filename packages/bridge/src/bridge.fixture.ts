import { createBridge, memoryStore, tool } from "@codex-harness/bridge";
import { listening, proxy } from "../../../test/listening.js";
import { closing, home } from "../../../test/support.js";

export const weather = (changes) =>
  tool({
    name: "weather",
    description: "Tells the weather in a city",
    input: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
    run: ({ city }) => `Sunny in ${city}`,
    ...changes,
  });

/** A bridge on the real binary, with a host that records. `restart` gives a new bridge on the same store and home. */
export async function realBridge(script, { home: homeOptions, ...options } = {}) {
  const { codexHome, cwd, model } = await home(script, homeOptions);
  const [store, delivered, notices] = [memoryStore(), [], []];
  const recording = { deliver: (_, reply) => delivered.push(reply), onNotice: (notice) => notices.push(notice) };
  const made = { codexHome, cwd, model, store, delivered, notices };
  made.restart = async (changes) => {
    await made.bridge?.close();
    const all = { store, cwd, steerQuietMs: 1, ...options, ...changes };
    const host = { ...recording, ...all.host };
    made.bridge = closing(await createBridge({ ...all, codex: { codexHome, ...all.codex }, host }));
    made.chat = made.bridge.conversation("room");
    return made.chat;
  };
  await made.restart();
  return made;
}

/** A bridge on a listening server of the real binary. `drop` cuts its socket, and `another` makes a second host. */
export async function socketBridge(script, { passes, home: homeOptions, ...options } = {}) {
  const made = await home(script, homeOptions);
  const { url, drop } = await proxy((await listening(made)).url, passes);
  const [store, delivered, notices] = [memoryStore(), [], []];
  const host = { deliver: (_, reply) => delivered.push(reply), onNotice: (notice) => notices.push(notice) };
  const another = async (changes) => {
    const all = { store, cwd: made.cwd, host, steerQuietMs: 1, ...options, ...changes };
    const bridge = closing(await createBridge({ ...all, codex: { url, ...all.codex } }));
    return { bridge, chat: bridge.conversation("room") };
  };
  return { ...made, ...(await another()), another, drop, delivered, notices };
}

export { MODELS } from "../../../test/support.js";

/** The servers that a bridge has started, from its log. */
export const pidsIn = ({ lines }) => lines.flatMap((line) => /as process (\d+)/.exec(line)?.[1] ?? []).map(Number);

export const echo = ({ prompt, toolOutput }) => toolOutput ?? `Re: ${prompt}`;

/** The transcript as short lines. */
export const linesOf = async (chat) =>
  (await chat.transcript()).entries.map((entry) => `${entry.type}: ${entry.text ?? entry.phase}`);

export const allText = ({ messages }) => messages.map(({ text }) => text).join("\n");
