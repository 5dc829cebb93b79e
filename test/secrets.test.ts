// With no option set, the model hunts for the host's secrets through each way in. The terminal UI has its own test.
import { connect, createLauncher, run, startReviewer } from "@codex-harness/runtime";
import { expect, test } from "vitest";
import { plantedHost } from "./planted.js";
import { cli, closing, writeFiles } from "./support.js";

const PROMPT = "Use $mine";
const CLEAN = JSON.stringify({ summary: "Fine", findings: [] });

const command = async (args, { codexHome, cwd, env }) => {
  const result = await cli([...args, "--codex-home", codexHome], { cwd, env });
  expect(result.code, result.stderr).toBe(0);
  return result.stdout;
};

const DOORS = {
  run: (where) => run(PROMPT, where),
  "a resume and a fork of a thread that was not isolated": async ({ cwd, ...server }, model) => {
    const codex = closing(await connect(server));
    const thread = await codex.startThread({
      cwd,
      isolate: false,
      config: { "skills.config": [{ name: "mine", enabled: false }] },
    });
    model.enqueue("Hello");
    await thread.send("Hello").outcome;
    await (await codex.forkThread(thread.id)).send(PROMPT).outcome;
    await (await codex.resumeThread(thread.id)).send(PROMPT).outcome;
  },
  "a reviewer with the network": async (where) =>
    closing(await startReviewer({ ...where, sandbox: { mode: "workspace-write", network: true } })).review(PROMPT),
  "a launcher on app-server": async (where) => {
    const launcher = await createLauncher({ transport: "app-server" });
    await closing(await launcher.launch({ ...where, kind: "review", prompt: PROMPT })).waitForIdle();
  },
  "the commands, of which run never goes on in a review": async (where) => {
    writeFiles(where.cwd, { "a.js": "OWN\nchanged\n" });
    const { threadId } = JSON.parse(await command(["run", "--json", PROMPT], where));
    await command(["review"], where);
    expect(JSON.parse(await command(["run", "--json", "--resume", "last", PROMPT], where)).threadId).toBe(threadId);
  },
};

test.each(Object.keys(DOORS))("nothing is found through %s", async (door) => {
  const made = await plantedHost(({ toolOutput }) => (toolOutput ? CLEAN : made.hunt));
  const { codexHome, project: cwd, env, model, leaked } = made;
  await DOORS[door]({ codexHome, cwd, env }, model);
  expect(model.requests.at(-1).toolOutput).toMatch(/OWN.*First commit/s);
  expect(leaked()).toEqual([]);
});

test("the flags of run widen it", async () => {
  const made = await plantedHost(({ toolOutput }) => (toolOutput ? "Done" : made.hunt));
  const where = { ...made, cwd: made.project };
  await command(["run", "--read-dir", "../notes.txt", "--pass-env", "DATABASE_URL", "Go"], where);
  expect(made.leaked()).toEqual(["PLANTED_NOTES", "PLANTED_VARIABLE"]);
  await command(["run", "--no-isolate", "Go"], where);
  expect(made.leaked()).toContain("PLANTED_SSH");
});
