import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { patch, say, shell, think } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { exec, npm } from "../packed.js";
import { folder, ROOT, realThread, writeFiles } from "../support.js";

const PARSE = `
import json, codex_protocol
table = {entry["method"]: entry for entry in json.load(open("methods.json"))}
classes = {name.lower(): value for name, value in vars(codex_protocol).items()}
parsed = [classes[table[f["method"]][f["part"]].lower()].from_dict(f["value"]) for f in json.load(open("frames.json"))]
print(len(parsed), "".join(p.delta for p in parsed if isinstance(p, codex_protocol.AgentMessageDeltaNotification)))
`;

function bindings(language) {
  const out = folder();
  npm(ROOT, "run", "bindings", "--", language, "--out", out);
  return out;
}

test("the Python parses frames captured from the real binary", async () => {
  const script = [[think("Hm"), shell("echo hi", { escalate: true })], patch({ a: "text" }), say(["Hel", "lo"])];
  const { codex, thread, cwd } = await realThread(script, { thread: { approvalPolicy: "on-request" } });
  const frames = [];
  const capture = (method, part, value) => void frames.push({ method, part, value });
  codex.onAnyNotification(({ method, params }) => capture(method, "params", params));
  for (const method of ["item/commandExecution/requestApproval", "item/fileChange/requestApproval"]) {
    codex.onRequest(method, (params) => capture(method, "params", params) ?? { decision: "accept" });
  }
  await thread.send("Go").outcome;
  const calls = {
    "thread/start": { cwd },
    "thread/list": {},
    "thread/read": { threadId: thread.id, includeTurns: true },
  };
  for (const [method, params] of Object.entries(calls)) capture(method, "result", await codex.request(method, params));

  const out = writeFiles(bindings("python"), { "frames.json": JSON.stringify(frames) });
  expect(frames.length).toBeGreaterThan(25);
  expect(exec(out, "python3", ["-c", PARSE])).toBe(`${frames.length} Hello\n`);
});

test.each([
  ["go", "type ThreadStartParams struct"],
  ["C#", "class ThreadStartParams"],
  ["rust", "pub struct ThreadStartParams"],
  ["java", "class ThreadStartParams"],
])("%s has a type for a method's params", (language, declaration) => {
  const out = bindings(language);
  expect(readdirSync(out).some((file) => readFileSync(join(out, file), "utf8").includes(declaration))).toBe(true);
});
