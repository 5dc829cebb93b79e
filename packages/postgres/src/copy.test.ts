import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { copyStore, createBridge, fileStore, memoryStore } from "@codex-harness/bridge";
import { postgresStore } from "@codex-harness/postgres";
import { connect } from "@codex-harness/runtime";
import { expect, test } from "vitest";
import { joined, whole } from "../../../test/stores/support.js";
import { closing, folder } from "../../../test/support.js";
import { allText, database, echo, fleet } from "./fleet.fixture.js";

const db = database();
const contentsOf = (path) => readdirSync(path).map((name) => readFileSync(join(path, name), "base64"));

test("a copy carries history, ids and waiting work, and goes on after an interruption", async () => {
  const [made, directory] = [await fleet(db, echo), folder()];
  const { codexHome, cwd, schema } = made;
  const old = (changes) =>
    createBridge({ store: fileStore(directory), cwd, codex: { codexHome }, ...changes }).then(closing);
  let bridge = await old();
  const { threadId } = await bridge.conversation("room").send("One", { id: "1" });
  await bridge.conversation("other").configure({ effort: "low" });
  await bridge.close();
  bridge = await old({ maxConcurrentTurns: 0 });
  await bridge.conversation("room").enqueue("Two", { id: "2" });
  await bridge.close();

  const [before, target] = [contentsOf(directory), postgresStore({ connectionString: db.url, schema })];
  const failing = { ...target, adopt: () => Promise.reject(new Error("Cut")) };
  await expect(copyStore(fileStore(directory), failing, { codexHome })).rejects.toThrow("Cut");
  // The store has the thread, so no home is needed.
  expect(await copyStore(fileStore(directory), target, { codexHome: folder() })).toEqual({ copied: 2, skipped: 0 });

  const { chat } = await made.host();
  expect(await chat.outcome("2")).toMatchObject({ text: "Re: Two", threadId });
  expect(await copyStore(fileStore(directory), target, { codexHome })).toEqual({ copied: 0, skipped: 2 });
  expect((await chat.send("Again", { id: "1" })).text).toBe("Re: One");
  expect(made.model.requests.map((request) => allText(request).includes("Re: One"))).toEqual([false, true]);
  expect((await chat.transcript()).entries).toHaveLength(4);
  expect({ notices: made.notices, source: contentsOf(directory) }).toEqual({ notices: [], source: before });
});

test("a paginated fork comes from the home with its source, also after a look in the wrong home, and can travel", async () => {
  const [made, first, source] = [await fleet(db, echo), memoryStore(), memoryStore()];
  const { codexHome, cwd, schema } = made;
  const bridge = closing(await createBridge({ store: first, cwd, codex: { codexHome } }));
  await bridge.conversation("room").send("Old");
  await bridge.close();
  const codex = closing(await connect({ codexHome }));
  const thread = await codex.startThread({ cwd, params: { historyMode: "paginated" } });
  await thread.send("One").outcome;
  const fork = await codex.forkThread(thread.id, { cwd, params: { excludeTurns: true } });
  await fork.send("Two").outcome;
  await codex.close();
  const { state, ...rest } = await whole(first, "room");
  await joined(source);
  const bound = { id: fork.id, tools: state.thread.tools, hadTurn: true };
  await source.adopt("room", { ...rest, state: { ...state, thread: bound } });

  const target = postgresStore({ connectionString: db.url, schema });
  expect(await copyStore(source, target, { codexHome: folder() })).toEqual({
    copied: 1,
    skipped: 0,
    threadsNotFound: 1,
  });
  expect(await copyStore(source, target, { codexHome })).toEqual({ copied: 0, skipped: 1 });
  const homes = [made.newHome(), made.newHome()];
  for (const [at, text] of ["Three", "Four", "Five"].entries()) {
    const host = await made.host({ codexHome: homes[at % 2] });
    expect(await host.chat.send(text)).toMatchObject({ status: "completed", threadId: fork.id });
    await host.bridge.drain();
  }
  const replies = allText(made.model.requests.at(-1)).match(/Re: \w+/g);
  expect(replies).toEqual(["Re: One", "Re: Two", "Re: Three", "Re: Four"]);
});
