import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createBridge, fileStore } from "@codex-harness/bridge";
import { httpError } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { cli, closing, folder, gate, home, ROOT, rolloutsOf } from "../../../../test/support.js";

const on = (store) => {
  const env = { XDG_DATA_HOME: folder() };
  const run = (...args) => cli(["bridge", ...args, "--store", store], { env });
  return { run, json: async (...args) => JSON.parse((await run(...args, "--json")).stdout) };
};

const filesIn = (root) =>
  readdirSync(root, { recursive: true, withFileTypes: true }).map((entry) => ({
    name: entry.name,
    bytes: entry.isFile() && readFileSync(join(entry.parentPath, entry.name), "base64"),
  }));

test("a folder is read while its bot runs, and changed once the bot has gone", { timeout: 180_000 }, async () => {
  let isMended = false;
  const { codexHome } = await home(({ prompt }) =>
    isMended || prompt.includes("Evil") ? `Re: ${prompt}` : httpError(prompt === "Refused" ? 400 : 503),
  );
  const [store, retrying, ends] = [folder(), gate(), []];
  const { run, json } = on(store);
  const start = async (host) =>
    closing(await createBridge({ codex: { codexHome }, store: fileStore(store), logger: { warn() {} }, host }));
  const first = await start({
    deliver: () => Promise.reject(new Error("Down")),
    onNotice: ({ type }) => type === "retrying" && retrying.open(),
  });
  const odd = "two\nlines\x1b[2J";
  await first.conversation(odd).send("Evil\x1b]0;title\x07\nstate: forged", { sender: { id: "U7", name: "A\nda" } });
  await first.conversation("failed").send("Refused", { id: "m1" });
  await first.conversation("stuck").enqueue("Outage", { id: "m2" });
  await retrying.promise;
  const files = [{ name: "a.csv", data: "1" }];
  await first.conversation("stuck").enqueue("Behind", { id: "m3", queueMode: "followup", files });

  const [listed, shown, stuck, refused] = await Promise.all([
    run("list"),
    run("show", odd),
    json("show", "stuck"),
    run("stop", "stuck"),
  ]);
  expect(listed.stdout).toMatch(/^STATE .*\n(retrying|running) +1 .* stuck\n.* failed\n.* "two\\nlines.*"\n$/);
  expect(shown.stdout).toMatch(/usage: 100 tokens in.*Undelivered replies:.*Re: .*Transcript:.*user from "A\\nda"/s);
  expect(listed.stdout + shown.stdout).not.toMatch(/[^\P{Cc}\n]|^ *state: forged/mu);
  expect(stuck).toMatchObject({
    running: [{ id: "m2", text: "Outage" }],
    waiting: [{ id: "m3", text: "Behind", files: ["a.csv"] }],
    retry: { error: { code: "turn_failed", message: expect.stringContaining("Scripted failure") } },
  });
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("A bot owns this folder") });
  await first.close();

  expect((await run("show", "failed")).stdout).toMatch(/Not completed:\n {2}m1: failed\n.*Scripted failure/);
  expect(await json("stop", "stuck")).toEqual({ id: "stuck", done: true });
  expect(await run("retry", "failed", "m0")).toMatchObject({ code: 1, stderr: expect.stringContaining("no message") });
  expect(await run("retry", "failed", "m1")).toMatchObject({ code: 0, stderr: "" });
  expect(await run("forget", odd)).toMatchObject({ code: 0, stderr: "" });
  expect(await json("list", "--state", "busy")).toMatchObject([{ id: "failed", state: "waiting", waiting: 1 }]);

  isMended = true;
  const second = await start({ onOutcome: (id, { status }) => ends.push(`${id} ${status}`) });
  await expect.poll(() => ends.toSorted()).toEqual(["failed completed", "stuck interrupted"]);
  expect((await second.conversations()).toSorted()).toEqual(["failed", "stuck"]);
  await expect.poll(() => Object.values(rolloutsOf(codexHome)).join()).not.toContain("Evil");
});

test("a store of an older release is read, and neither that nor a refusal changes it", async () => {
  const store = folder();
  cpSync(join(ROOT, "test/stores/work-1"), store, { recursive: true });
  const [{ run, json }, before] = [on(store), filesIn(store)];
  const [{ id }] = await json("list");
  const [shown, refused, unknown] = await Promise.all([run("show", id), json("forget", id), run("show", "nobody")]);
  expect(shown).toMatchObject({ code: 0, stdout: expect.stringContaining("Transcript:") });
  expect(refused.error.message).toContain("format of an older release");
  expect(unknown).toMatchObject({ code: 2, stderr: expect.stringContaining("no conversation nobody") });
  expect(filesIn(store)).toEqual(before);
});

test("a folder without a store is left empty, and no mistake prints a password", async () => {
  const empty = folder();
  const [none, ...mistakes] = await Promise.all([
    on(empty).run("stop", "room"),
    on("postgress://bot:hunter2@127.0.0.1/db").run("list", "--json"),
    on("postgres://bot:hunter2#@127.0.0.1/db").run("list", "--json"),
    on(empty).run("list", "--json", "--url=postgres://bot:hunter2@127.0.0.1/db"),
  ]);
  expect(none).toMatchObject({ code: 2, stderr: expect.stringContaining("There is no store") });
  expect(readdirSync(empty)).toEqual([]);
  expect(mistakes.map(({ stdout }) => JSON.parse(stdout).error.code)).toEqual(Array(3).fill("invalid_option"));
  expect(JSON.stringify(mistakes)).not.toContain("hunter2");
});
