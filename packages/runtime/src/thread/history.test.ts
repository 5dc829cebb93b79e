import { connect, tool } from "@codex-harness/runtime";
import { callTool, patch, shell, usage } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { closing, collect, realThread, until, writeFiles } from "../../../../test/support.js";

const textsOf = (turns) => turns.flatMap(({ items }) => items.flatMap((item) => item.text ?? []));
const said = (events) => events.map(({ type, delta }) => (type === "text" ? delta : "")).join("");
const ping = tool({ name: "ping", description: "Pings", input: { type: "object" }, run: () => "pong" });

test("an outcome has the context and the diff, every reader gets all, and a full history has every item", async () => {
  const script = [shell("true"), patch({ "a.txt": "A" }), callTool("host.ping"), ["Done", usage(900, 50)]];
  const { codex, thread, model } = await realThread(script, {
    thread: { history: "full", tools: [ping], sandbox: "workspace-write" },
  });
  expect(await collect(codex.turns(thread.id))).toEqual([]);
  const turn = thread.send("Go");
  const late = until(turn, "itemCompleted").then(() => collect(turn));
  const [first, second, third] = await Promise.all([collect(turn), collect(turn), late]);
  expect(said(first)).toBe("Done");
  expect({ second, third, afterwards: await collect(turn) }).toEqual({
    second: first,
    third: first,
    afterwards: first,
  });
  expect(await turn.outcome).toMatchObject({
    context: { usedTokens: 950, windowTokens: expect.any(Number) },
    diff: expect.stringMatching(/a\.txt.*\+A/s),
  });

  const further = Array.from({ length: 10 }, (_, at) => `Answer ${at}`);
  model.enqueue(...further);
  for (const _ of further) expect((await thread.send("More").outcome).diff).toBeUndefined();
  const turns = await collect(codex.turns(thread.id));
  expect(textsOf(turns)).toEqual(["Done", ...further]);
  expect(turns[0].items.map(({ type }) => type)).toEqual(
    expect.arrayContaining(["userMessage", "commandExecution", "fileChange", "dynamicToolCall"]),
  );

  const { data } = await codex.request("model/list", {});
  expect(await collect(codex.list("model/list", { limit: 1 }))).toEqual(data);
  await expect(collect(codex.list("account/read", {}))).rejects.toMatchObject({ code: "invalid_option" });
  await expect(codex.startThread({ history: "all" })).rejects.toMatchObject({ code: "invalid_option" });
});

test.each(["full", undefined])("a rewind keeps tools, hooks and limits on reads, with history %s", async (history) => {
  const seen = [];
  const hooks = { beforeToolCall: ({ kind }) => void seen.push(kind) };
  const { codex, cwd, model } = await realThread(["One", "Two"]);
  writeFiles(cwd, { "secret.txt": "hunter2", "open.txt": "plain" });
  const sandbox = { mode: "read-only", denyRead: [`${cwd}/secret.txt`] };
  const thread = await codex.startThread({ cwd, history, sandbox, hooks, tools: [ping], effort: "low" });
  const [one, two] = [await thread.send("First").outcome, await thread.send("Second").outcome];

  const earlier = await thread.rewind(two.turnId);
  model.enqueue(shell("cat secret.txt open.txt"), callTool("host.ping"), "Three");
  expect((await earlier.send("Third").outcome).text).toBe("Three");
  const { body, toolOutputs } = model.requests.at(-1);
  expect(toolOutputs).toEqual([expect.stringContaining("plain"), "pong"]);
  expect(JSON.stringify(body.input)).not.toMatch(/hunter2|"Second"/);
  expect({ seen, effort: body.reasoning.effort }).toEqual({ seen: ["shell", "host"], effort: "low" });
  const kept = await collect(codex.turns(earlier.id));
  expect(textsOf(kept)).toEqual(["One", "Three"]);
  if (history) expect(kept[1].items).toContainEqual(expect.objectContaining({ type: "dynamicToolCall" }));

  const empty = await earlier.rewind(one.turnId);
  model.enqueue("Anew");
  await empty.send("Again").outcome;
  expect(textsOf(await collect(codex.turns(empty.id)))).toEqual(["Anew"]);
  await expect(thread.rewind("no-such-turn")).rejects.toMatchObject({ code: "rpc_error" });
  await expect(thread.rewind(undefined)).rejects.toMatchObject({ code: "invalid_option" });
});

test("neither a late reader nor the history has a draft that beforeFinalize did not pass", async () => {
  const beforeFinalize = ({ text }) => (text.includes("Leak") ? { revise: "Say less" } : undefined);
  const { codex, thread } = await realThread(["Leak 1", "Clean", "Leak 2", "Leak 3"], {
    thread: { history: "full", hooks: { beforeFinalize }, maxRevisions: 1 },
  });
  const turns = [thread.send("One"), thread.send("Two")];
  expect((await turns[1].outcome).error.code).toBe("invalid_output");
  expect(JSON.stringify(await Promise.all(turns.map(collect)))).not.toContain("Leak");
  expect(textsOf(await collect(codex.turns(thread.id)))).toEqual(["Clean"]);
  await thread.close();
  expect(textsOf(await collect(codex.turns(thread.id, { beforeFinalize })))).toEqual(["Clean"]);
});

test("a turn's model, effort and tier hold for that turn only, also across a restart", async () => {
  const { codex, codexHome, thread, model } = await realThread(() => "Hi");
  const other = { model: "gpt-5.6-terra", effort: "high", params: { serviceTier: "priority" } };
  for (const options of [{}, other, {}, other]) await thread.send("Go", options).outcome;
  await codex.close();
  await (await closing(await connect({ codexHome })).resumeThread(thread.id)).send("Go").outcome;
  // Codex compacts the history when the model changes.
  const turns = model.requests.filter(({ prompt }) => prompt === "Go");
  const [usual, changed, next, , resumed] = turns.map(({ body }) => ({
    model: body.model,
    effort: body.reasoning.effort,
    tier: body.service_tier,
  }));
  expect(changed).toEqual({ model: "gpt-5.6-terra", effort: "high", tier: "priority" });
  expect({ next, resumed }).toEqual({ next: usual, resumed: usual });
});
