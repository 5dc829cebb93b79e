import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { connect } from "@codex-harness/runtime";
import { callTool, patch, shell, stall } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import {
  closing,
  configOf,
  folder,
  gate,
  home,
  MODELS,
  PIXEL,
  spawnAgent,
  writeFiles,
} from "../../../../test/support.js";

async function confined(kind, limitsFor, { mode = "workspace-write", ...options } = {}) {
  const made = await home(() => "Done", kind);
  const secrets = folder({ key: "SECRET\n", "a.png": Buffer.from(PIXEL, "base64") });
  const open = folder({ doc: "OPEN\n" });
  writeFiles(made.cwd, { own: "OWN\n" });
  symlinkSync(join(secrets, "key"), join(made.cwd, "link"));
  const codex = closing(await connect({ codexHome: made.codexHome }));
  const sandbox = { mode, writableTemp: false, ...limitsFor({ secrets, open }) };
  const thread = await codex.startThread({ cwd: made.cwd, sandbox, isolate: false, ...options });
  const look = shell(`cat own ${open}/doc ${secrets}/key link 2>/dev/null; touch written; sleep 0.2`);
  /** What a command can read. */
  const reads = async (on = thread, turnOptions = {}) => {
    made.model.enqueue(look, ({ toolOutput }) => toolOutput);
    const { text, error } = await on.send("Go", turnOptions).outcome;
    return error?.message ?? text.match(/OWN|OPEN|SECRET/g);
  };
  return { ...made, codex, thread, sandbox, secrets, look, reads };
}

const LIMITS = [
  ["denyRead", ({ secrets }) => ({ denyRead: [secrets] })],
  ["readableRoots", ({ open }) => ({ readableRoots: [open] })],
];

describe.each(LIMITS)("%s", (_, limits) => {
  test("holds on every turn, with another sandbox, and after a resume, and trusts no folder", async () => {
    const made = await confined({}, limits);
    const { codex, thread, reads, cwd, codexHome } = made;
    const config = configOf(made);
    expect(await reads(thread, { sandbox: "read-only" })).toEqual(["OWN", "OPEN"]);
    expect(existsSync(join(cwd, "written"))).toBe(false);
    expect(await reads()).toEqual(["OWN", "OPEN"]);
    expect(existsSync(join(cwd, "written"))).toBe(true);
    expect(await reads(thread, { sandbox: "danger-full-access" })).toContain("cannot be confined");
    expect(await reads(await codex.resumeThread(thread.id, { isolate: false }))).toEqual(["OWN", "OPEN"]);
    await codex.close();
    const next = closing(await connect({ codexHome }));
    expect(await reads(await next.resumeThread(thread.id, { isolate: false }))).toEqual(["OWN", "OPEN"]);
    expect(await reads(await next.forkThread(thread.id, { isolate: false }))).toEqual(["OWN", "OPEN"]);
    expect(configOf(made)).toBe(config);
  });

  test("holds for one turn of a thread that has none", async () => {
    const given = {};
    const { thread, reads } = await confined({}, (paths) => void Object.assign(given, limits(paths)));
    expect(await reads(thread, { sandbox: { mode: "read-only", ...given } })).toEqual(["OWN", "OPEN"]);
    expect(await reads()).toEqual(["OWN", "OPEN", "SECRET", "SECRET"]);
  });

  test("holds on a thread that is never saved", async () => {
    const made = await confined({}, limits, { params: { ephemeral: true } });
    expect(await made.reads()).toEqual(["OWN", "OPEN"]);
    expect(configOf(made)).not.toContain("trust_level");
  });

  test.each(MODELS)("holds for patches, images and sub-agents, on %s", async (_, kind) => {
    const { thread, model, secrets, cwd, look } = await confined(kind, limits);
    const copy = `*** Begin Patch\n*** Update File: ${secrets}/key\n*** Move to: copy\n@@\n+more\n*** End Patch\n`;
    model.enqueue(
      patch(copy),
      callTool("view_image", { path: join(secrets, "a.png") }),
      patch({ added: "text" }),
      "Done",
    );
    await thread.send("Go").outcome;
    expect({ copied: existsSync(join(cwd, "copy")), added: existsSync(join(cwd, "added")) }).toEqual({
      copied: false,
      added: true,
    });
    expect(JSON.stringify(model.requests.at(-1).body.input)).not.toContain("input_image");

    const childSaw = gate();
    const script = ({ prompt, toolOutput }) => {
      if (prompt === "Child") return toolOutput ? (childSaw.open(toolOutput) ?? "Done") : look;
      return toolOutput ? stall() : spawnAgent("Child", kind.codeMode);
    };
    model.enqueue(...Array(4).fill(script));
    thread.send("Spawn");
    expect((await childSaw.promise).match(/OWN|OPEN|SECRET/g)).toEqual(["OWN", "OPEN"]);
  });
});

test.each([
  ["denyRead", LIMITS[0][1], false],
  ["readableRoots", LIMITS[1][1], true],
])("under %s, an approved escalation reads what the docs say", async (_, limits, readsAll) => {
  const { thread, model, secrets } = await confined({}, limits, { approve: () => true });
  model.enqueue(shell(`cat ${secrets}/key`, { escalate: true }), ({ toolOutput }) => toolOutput);
  expect((await thread.send("Go").outcome).text.includes("SECRET")).toBe(readsAll);
});

test("a relative path, and one that is a link, hides what it leads to", async () => {
  const { reads } = await confined({}, () => ({ denyRead: ["own", "link", "not-there"] }));
  expect(await reads()).toEqual(["OPEN"]);
});

test("a path inside another denied one does not break the sandbox", async () => {
  const { reads } = await confined({}, ({ secrets }) => ({ denyRead: [secrets, `${secrets}/key`] }));
  expect(await reads()).toContain("OPEN");
});

test("with full access the start fails", async () => {
  await expect(confined({}, LIMITS[0][1], { mode: "danger-full-access" })).rejects.toThrow("cannot be confined");
});

test("a path that looks like a pattern is hidden too", async () => {
  const { thread, model, cwd } = await confined({}, () => ({ denyRead: ["[id]"] }));
  writeFiles(cwd, { "[id]/key": "SECRET\n" });
  model.enqueue(shell("cat own */key"), ({ toolOutput }) => toolOutput);
  expect((await thread.send("Go").outcome).text.match(/OWN|SECRET/g)).toEqual(["OWN"]);
});
