import { randomUUID } from "node:crypto";
import { appendFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "@codex-harness/runtime";
import { planBranch, supervise } from "@codex-harness/supervision";
import { callTool, say, shell, stall, think, threadReply, writeThreads } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { listening } from "../../../test/listening.js";
import { closing, collect, fake, folder, gate, home, realThread, rolloutsOf } from "../../../test/support.js";

const open = async (options) => closing(await supervise(options));
const confirmed = { confirmNoOtherRunner: true };
const refused = (why) => ({ code: "action_refused", message: expect.stringContaining(why) });

describe("the catalog", () => {
  test("has every thread once, whatever its source, provider, time or index entry, and changes no file", async () => {
    const { codexHome } = await home();
    const sources = ["cli", "exec", "mcp", { subagent: "review" }, { custom: "other" }];
    const threads = (count) =>
      Array.from({ length: count }, (_, at) => ({
        prompt: at % 50 ? "Hi" : "",
        source: sources[at % 5],
        modelProvider: `p${at % 3}`,
        at: 1.7e12,
      }));
    const indexed = await writeThreads(codexHome, threads(230));
    const supervisor = await open({ codexHome });
    const copiedIn = await writeThreads(codexHome, threads(230));
    const [archived, ...rest] = indexed.slice(1);
    await supervisor.archive(archived.id, confirmed);
    const before = rolloutsOf(codexHome);
    const sessions = await collect(supervisor.sessions());
    expect(sessions.map(({ id }) => id).sort()).toEqual([indexed[0], ...rest, ...copiedIn].map(({ id }) => id).sort());
    expect(new Set(sessions.map(({ activity }) => activity))).toEqual(new Set(["unknown"]));
    expect(rolloutsOf(codexHome)).toEqual(before);
  });

  test("pages lazily and passively, filters, and bounds titles", async () => {
    const [{ codexHome }, sent] = [await home(), []];
    const odd = { prompt: `\x1b[2J Find\nME ${"😀".repeat(5000)}`, cwd: "/odd" };
    const [wanted] = await writeThreads(codexHome, [odd, ...Array(250).fill({ prompt: "Hi", cwd: "/odd/below" })]);
    const supervisor = await open({
      codexHome,
      onTraffic: ({ direction, message }) => direction === "sent" && sent.push(message.method),
    });
    for await (const _ of supervisor.sessions()) break;
    expect(sent.slice(2)).toEqual(["thread/list"]);
    for (const query of [{ search: "me 😀" }, { cwd: "/odd/" }]) {
      expect(await collect(supervisor.sessions(query))).toMatchObject([
        { id: wanted.id, title: `[2J Find ME ${"😀".repeat(107)}…` },
      ]);
    }
    await supervisor.history(wanted.id);
    expect(new Set(sent.slice(2))).toEqual(new Set(["thread/list", "fs/readDirectory", "thread/turns/list"]));
  });

  test("loses no more than its own row to a damaged rollout", async () => {
    const { codexHome } = await home();
    const [whole, cut, binary, empty, deleted] = await writeThreads(codexHome, Array(5).fill({ prompt: "Hi" }));
    const supervisor = await open({ codexHome });
    appendFileSync(cut.path, '{"timest');
    appendFileSync(binary.path, Buffer.from([0xff, 0x0a]));
    writeFileSync(empty.path, "");
    writeFileSync(empty.path.replace(empty.id, randomUUID()), "junk\n");
    rmSync(deleted.path);
    const ids = (await collect(supervisor.sessions())).map(({ id }) => id).filter((id) => id !== empty.id);
    expect(ids.sort()).toEqual([whole.id, cut.id, binary.id].sort());
  });

  test("shows a remote as metadata only, past one that is offline", async () => {
    const [local, remote] = [await home(), await home()];
    await writeThreads(local.codexHome, [{ prompt: "Local" }]);
    const [{ id }] = await writeThreads(remote.codexHome, [{ prompt: "Private", cwd: "/private" }]);
    const remotes = [
      { name: "down", url: `unix://${folder()}/none` },
      { name: "up", url: (await listening(remote)).url },
    ];
    const [supervisor, offline] = [await open({ codexHome: local.codexHome, remotes }), []];
    const sessions = await collect(supervisor.sessions({ onOffline: (name) => offline.push(name) }));
    const no = { allowed: false, reason: expect.stringContaining("read-only") };
    expect([sessions, offline]).toMatchObject([
      [{ title: "Local" }, { id, remote: "up", actions: { continue: no, archive: no } }],
      ["down"],
    ]);
    expect(JSON.stringify([sessions, await collect(supervisor.sessions({ search: "Private" }))])).not.toMatch(
      /private/i,
    );
    await expect(supervisor.archive(id, confirmed)).rejects.toMatchObject({ code: "thread_not_found" });
  });
});

describe("somebody else's turn", () => {
  test("in another process is unknown, is left running, and is not in the history", async () => {
    const held = gate();
    const first = [think("Hm"), say("Looking", { phase: "commentary" }), shell("echo tool output")];
    const { codexHome, thread, model } = await realThread([first, "One", [stall(held.promise), "Two"]]);
    const { turnId } = await thread.send("First").outcome;
    const running = thread.send("Second");
    await model.request(2);

    const supervisor = await open({ codexHome });
    expect(await collect(supervisor.sessions())).toMatchObject([{ id: thread.id, activity: "unknown" }]);
    const messages = [
      { role: "user", text: "First" },
      { role: "assistant", text: "Looking" },
      { role: "assistant", text: "One" },
    ];
    expect(await supervisor.history(thread.id)).toEqual({
      threadId: thread.id,
      lastTurnId: turnId,
      messages,
      truncated: false,
    });
    expect(await supervisor.history(thread.id, { maxMessages: 2 })).toMatchObject({
      messages: messages.slice(1),
      truncated: true,
    });
    expect(await supervisor.history(thread.id, { maxBytes: 2 })).toMatchObject({
      messages: [{ text: "On" }],
      truncated: true,
    });
    await expect(supervisor.archive(thread.id, {})).rejects.toMatchObject(refused("confirmNoOtherRunner"));
    held.open();
    expect((await running.outcome).text).toBe("Two");
  });

  test("on a shared server is active, and can be neither archived nor branched until it is idle", async () => {
    const held = gate();
    const made = await home([[stall(held.promise), "Done"]]);
    const { url } = await listening(made);
    const [codex, supervisor] = [closing(await connect({ url })), await open({ url })];
    const thread = await codex.startThread({ cwd: made.cwd });
    const running = thread.send("Go");
    await made.model.request(0);
    expect(await supervisor.session(thread.id)).toMatchObject({
      activity: "active",
      actions: { archive: { allowed: false } },
    });
    await expect(supervisor.archive(thread.id, confirmed)).rejects.toMatchObject(refused("A turn is running"));
    await expect(planBranch(codex, thread.id)).rejects.toMatchObject(refused("A turn is running"));
    held.open();
    await running.outcome;
    expect((await supervisor.session(thread.id)).activity).toBe("idle");
    expect([await supervisor.archive(thread.id, confirmed), await collect(supervisor.sessions())]).toEqual([
      [thread.id],
      [],
    ]);
  });
});

describe("an archive", () => {
  test("waits for a child that Codex's own query misses, and shows it to the host's guard", async () => {
    const [held, childAsked] = [gate(), gate()];
    const spawn = callTool("collaboration.spawn_agent", { task_name: "child", message: "Work", fork_turns: "none" });
    const script = ({ prompt, toolOutput }) =>
      toolOutput ? "Spawned" : prompt === "Go" ? spawn : (childAsked.open() ?? [stall(held.promise), "Done"]);
    const made = await home(script);
    const { url } = await listening(made);
    const guarded = [];
    const [codex, supervisor] = [
      closing(await connect({ url })),
      await open({ url, guardArchive: (ids, archive) => guarded.push(...ids) && archive() }),
    ];
    const thread = await codex.startThread({ cwd: made.cwd, model: "gpt-5.6-sol" });
    await Promise.all([thread.send("Go").outcome, childAsked.promise]);
    await expect(supervisor.archive(thread.id, confirmed)).rejects.toMatchObject(refused("Its descendant"));

    held.open();
    await expect
      .poll(async () => (await collect(supervisor.sessions())).map(({ activity }) => activity))
      .toEqual(["idle", "idle"]);
    expect(await supervisor.archive(thread.id, confirmed)).toEqual(guarded);
    expect([guarded.length, await collect(supervisor.sessions())]).toEqual([2, []]);
  });

  const listing = (data) => ({ "thread/list": ({ reply }) => reply({ data }) });
  const parents = (parentOf) => ({
    "thread/read": ({ reply, params: { threadId } }) =>
      reply({ thread: { ...threadReply(threadId).thread, parentThreadId: parentOf(threadId) } }),
  });

  test.each([
    ["an error in the search", { "thread/list": ({ fail }) => fail("Broken") }],
    ["a list with no end", { "thread/list": ({ reply }) => reply({ data: [], nextCursor: "again" }) }],
    ["a cycle", { ...listing([{ id: "b" }]), ...parents((id) => (id === "a" ? "b" : "a")) }],
    ["too many descendants", listing(Array.from({ length: 1001 }, (_, id) => ({ id: String(id) })))],
  ])("is refused on %s", async (_, handlers) => {
    const { codexPath, frames } = await fake({ handlers });
    await expect((await open({ codexPath })).archive("a", confirmed)).rejects.toMatchObject(
      refused("could not all be found"),
    );
    expect(frames.map(({ method }) => method)).not.toContain("thread/archive");
  });
});

test("a supervisor on a connection of the host's sees its threads, and leaves it open", async () => {
  const { codexHome, cwd } = await home(() => "Hi");
  const codex = closing(await connect({ codexHome }));
  const thread = await codex.startThread({ cwd });
  await thread.send("Hello").outcome;
  const supervisor = await supervise({ codex });
  expect(await supervisor.session(thread.id)).toMatchObject({ title: "Hello", activity: "idle" });
  await supervisor.close();
  expect((await thread.send("Again").outcome).status).toBe("completed");
  await expect(supervise({ codex, codexHome })).rejects.toMatchObject({ code: "invalid_option" });
});
