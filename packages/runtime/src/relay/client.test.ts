// The hook's command against a real relay, run as Codex runs it.
import { once } from "node:events";
import { createServer } from "node:net";
import { Log } from "@codex-harness/internal";
import { describe, expect, onTestFinished, test } from "vitest";
import { closing, gate, runningWith, start } from "../../../../test/support.js";
import { BASH, HOST_RUNTIME, hookCommand } from "./client.js";
import { startRelay } from "./server.js";

const BLOCKED = { code: 2, stdout: "", stderr: "The host could not be asked" };
const LARGE = "é\u2028'\"$(x)\\%s\n".repeat(500_000);
const newRelay = async () => closing(await startRelay(new Log(undefined, String)));

async function impostor(onSocket) {
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    onTestFinished(() => void socket.destroy());
    onSocket(socket.on("error", () => {}));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { port: server.address().port, secret: `token=secret${Math.random()}`, proof: "token=proof" };
}

describe.each(Object.entries({ BASH, HOST_RUNTIME }))("carried by %s", (_, carrier) => {
  const ask = (address, payload, { event = "PreToolUse", deadlineMs = 50_000, env } = {}) =>
    start("/bin/sh", ["-c", hookCommand(event, address, deadlineMs, carrier)], { input: JSON.stringify(payload), env })
      .done;

  test("each verdict arrives, and a reason stays text", async () => {
    const channel = (await newRelay()).open(async (verdict) => verdict);
    const reason = "-n a:b \\n\\c %s $(x) é\n\nend";
    expect(await ask(channel, { type: "pass" })).toEqual({ code: 0, stdout: "", stderr: "" });
    expect(await ask(channel, { type: "block", reason })).toEqual({ code: 2, stdout: "", stderr: reason });
    expect(await ask(channel, { type: "block", reason: " " })).toMatchObject({ code: 2, stderr: "The host declined." });
    const { stdout } = await ask(channel, { type: "allow" }, { event: "PermissionRequest" });
    expect(JSON.parse(stdout).hookSpecificOutput.decision).toEqual({ behavior: "allow" });
  });

  test("a large payload arrives whole, and calls that overlap each get their own thread's answer", async () => {
    const [relay, all, seen] = [await newRelay(), gate(), []];
    const [a, b] = ["a", "b"].map((thread) =>
      relay.open(async ({ at, text }) => {
        if (seen.push(text === (at === 0 ? LARGE : "")) === 6) all.open();
        await all.promise;
        return { type: "block", reason: `${thread}${at}` };
      }),
    );
    const asked = [a, b, a, b, a, b].map((channel, at) => ask(channel, { at, text: at === 0 ? LARGE : "" }));
    expect((await Promise.all(asked)).map(({ stderr }) => stderr)).toEqual(["a0", "b1", "a2", "b3", "a4", "b5"]);
    expect(seen).toEqual(Array(6).fill(true));
  });

  test("it blocks when the host throws, goes away, is gone, or does not know the thread", async () => {
    const relay = await newRelay();
    const pass = async () => ({ type: "pass" });
    const [closed, other] = [relay.open(pass), relay.open(pass)];
    closed.close();
    expect(await ask(closed, {})).toEqual(BLOCKED);
    expect(await ask({ ...closed, secret: other.secret }, {})).toEqual(BLOCKED);
    expect(
      await ask(
        relay.open(() => Promise.reject(new Error("No"))),
        {},
      ),
    ).toEqual(BLOCKED);
    expect(
      await ask(
        relay.open(() => relay.close().then(pass)),
        {},
      ),
    ).toEqual(BLOCKED);
    expect(await ask(other, {}, { env: { POSIXLY_CORRECT: "1", answer: `${other.proof}:pass:` } })).toEqual(BLOCKED);
    expect((await ask(other, {}, { event: "Stop" })).code).toBe(1);
  });

  test("it blocks when the host is frozen, even in the middle of a large write, and leaves no process", async () => {
    const address = await impostor(() => {});
    expect(await ask(address, LARGE, { deadlineMs: 1000 })).toEqual(BLOCKED);
    await expect.poll(() => runningWith(address.secret)).toEqual([]);
  });

  test("whoever has taken the port cannot answer with what it was sent", async () => {
    const address = await impostor((socket) => socket.resume().end(`${address.secret}:pass:\n`));
    expect(await ask(address, {})).toEqual(BLOCKED);
  });
});
