import { readdirSync } from "node:fs";
import { join } from "node:path";
import { connect, run } from "@codex-harness/runtime";
import { shell } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { closing, folder, home, logger, MODELS, node, realThread, writeFiles } from "../../../../test/support.js";

const PLAN = "Here it is.\n<proposed_plan>\n1. Look\n</proposed_plan>";
const modeOf = ({ messages }) =>
  /# (Plan Mode|Collaboration Mode: Default)/.exec(
    messages.findLast(({ text }) => text.includes("<collaboration_mode>"))?.text,
  )?.[1];

describe.each(MODELS)("plan mode, on %s", (_, kind) => {
  test("gives the plan, and lasts one turn", async () => {
    const { thread, model } = await realThread([PLAN, "Done"], kind);
    expect(await thread.send("Plan", { mode: "plan" }).outcome).toMatchObject({
      status: "completed",
      plan: "1. Look\n",
    });
    expect((await thread.send("Do").outcome).plan).toBeUndefined();
    expect(model.requests.map(modeOf)).toEqual(["Plan Mode", "Collaboration Mode: Default"]);
  });

  test("ends also when another process goes on", async () => {
    const { codex, thread, model, codexHome } = await realThread([PLAN, "Done"], kind);
    await thread.send("Plan", { mode: "plan" }).outcome;
    await codex.close();
    await (await closing(await connect({ codexHome })).resumeThread(thread.id)).send("Do").outcome;
    expect(modeOf(model.requests[1])).toBe("Collaboration Mode: Default");
  });
});

test("an unknown option is warned of once, with the likely one", async () => {
  const [log, { codexHome, cwd }] = [logger(), await home(() => "OK")];
  const options = {
    codexHome,
    cwd,
    logger: log,
    sandboxMode: "workspace-write",
    workingDirectory: "/",
    modelReasoningEffort: "low",
    colour: 1,
  };
  await run("Go", options);
  await run("Go", options);
  expect(log.lines.filter((line) => line.includes("no option"))).toEqual([
    "warn: run has no option sandboxMode, and ignores it. Did you mean sandbox?",
    "warn: run has no option workingDirectory, and ignores it. Did you mean cwd?",
    "warn: run has no option modelReasoningEffort, and ignores it. Did you mean effort?",
    "warn: run has no option colour, and ignores it.",
  ]);
});

test("without a logger, it is a process warning", async () => {
  const { codexHome, cwd } = await home(() => "OK");
  const source = `import { connect } from "@codex-harness/runtime";
    const codex = await connect();
    const thread = await codex.startThread({ cwd: ${JSON.stringify(cwd)} });
    for (const _ of "ab") await thread.send("Go", { abortSignal: 1 }).outcome;
    await codex.close();`;
  const { stderr } = await node(source, { env: { CODEX_HOME: codexHome } }).done;
  expect(stderr.match(/Warning: .*/g)).toEqual([
    "Warning: send has no option abortSignal, and ignores it. Did you mean signal?",
  ]);
});

test("a relative root starts from cwd", async () => {
  const root = writeFiles(folder(), { "work/a": "", "out/a": "" });
  const sandbox = { mode: "workspace-write", writableRoots: ["../out"], writableTemp: false };
  const { thread } = await realThread([shell("touch ../out/b ../c"), "Done"], {
    thread: { cwd: join(root, "work"), sandbox },
  });
  await thread.send("Go").outcome;
  expect({ out: readdirSync(join(root, "out")), root: readdirSync(root) }).toEqual({
    out: ["a", "b"],
    root: ["out", "work"],
  });
});
