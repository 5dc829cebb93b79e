import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { copyStore, createBridge, fileStore } from "@codex-harness/bridge";
import { postgresStore } from "@codex-harness/postgres";
import { connect } from "@codex-harness/runtime";
import { expect, test } from "vitest";
import { closing, folder } from "../../../test/support.js";
import { allText, database, echo, fleet } from "./fleet.fixture.js";

const db = database();
const contentsOf = (path) =>
  readdirSync(path, { recursive: true }).flatMap((name) =>
    name.endsWith(".json") ? readFileSync(join(path, name), "utf8") : [],
  );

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
  expect(await copyStore(fileStore(directory), target, { codexHome })).toEqual({ copied: 2, skipped: 0 });

  const { chat } = await made.host();
  expect(await chat.outcome("2")).toMatchObject({ text: "Re: Two", threadId });
  expect(await copyStore(fileStore(directory), target, { codexHome })).toEqual({ copied: 0, skipped: 2 });
  expect((await chat.send("Again", { id: "1" })).text).toBe("Re: One");
  expect(made.model.requests.map((request) => allText(request).includes("Re: One"))).toEqual([false, true]);
  expect([(await chat.transcript()).entries.length, made.notices, contentsOf(directory)]).toEqual([4, [], before]);
});

test("a paginated thread comes along, and its fork can travel", async () => {
  const [made, source] = [await fleet(db, echo), fileStore(folder())];
  const { codexHome, cwd, schema } = made;
  const bridge = closing(await createBridge({ store: source, cwd, codex: { codexHome } }));
  await bridge.conversation("room").send("Old");
  await bridge.close();
  const codex = closing(await connect({ codexHome }));
  const thread = await codex.startThread({ cwd, params: { historyMode: "paginated" } });
  await thread.send("One").outcome;
  const fork = await codex.forkThread(thread.id, { cwd, params: { excludeTurns: true } });
  await fork.send("Two").outcome;
  await codex.close();
  await source.open();
  const { value, revision } = await source.get("room", "binding");
  await source.put("room", "binding", { ...value, thread: { ...value.thread, id: fork.id } }, revision);
  await source.close();

  await copyStore(source, postgresStore({ connectionString: db.url, schema }), { codexHome });
  const homes = [made.newHome(), made.newHome()];
  for (const [at, text] of ["Three", "Four", "Five"].entries()) {
    const host = await made.host({ codexHome: homes[at % 2] });
    expect(await host.chat.send(text)).toMatchObject({ status: "completed", threadId: fork.id });
    await host.bridge.drain();
  }
  expect(allText(made.model.requests.at(-1)).match(/Re: \w+/g)).toEqual([
    "Re: One",
    "Re: Two",
    "Re: Three",
    "Re: Four",
  ]);
});

test("a copy from the wrong home says so, and a second run brings the threads", async () => {
  const [made, source] = [await fleet(db, echo), fileStore(folder())];
  const { codexHome, cwd, schema } = made;
  const bridge = closing(await createBridge({ store: source, cwd, codex: { codexHome } }));
  const { threadId } = await bridge.conversation("room").send("One");
  await bridge.close();
  const target = postgresStore({ connectionString: db.url, schema });
  expect(await copyStore(source, target, { codexHome: folder() })).toMatchObject({ threadsNotFound: 1 });
  expect(await copyStore(source, target, { codexHome })).toEqual({ copied: 0, skipped: 1 });
  expect(await (await made.host()).chat.send("Two")).toMatchObject({ threadId });
});
