import { statSync } from "node:fs";
import { join } from "node:path";
import { connect } from "@codex-harness/runtime";
import { shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { listening, proxy } from "../../../../test/listening.js";
import { closing, gate, home, isAlive } from "../../../../test/support.js";
import { parseAddress } from "./address.js";

test.each([{}, { unix: true }, { token: "a-token-of-ours" }])(
  "a turn runs over %j, and the server outlives us",
  async (how) => {
    const made = await home(["Hello"]);
    const { url, pid } = await listening(made, how);
    const codex = closing(await connect({ url, token: how.token }));
    expect((await (await codex.startThread({ cwd: made.cwd })).send("Hi").outcome).text).toBe("Hello");
    await codex.close();
    expect([codex.pid, isAlive(pid)]).toEqual([undefined, true]);
  },
);

test("a wrong token, a missing server and a silent one each say so", async () => {
  const { url } = await listening(await home(), { token: "a-token-of-ours" });
  await expect(connect({ url, token: "not-the-token" })).rejects.toThrow(/401. Check the token/);
  await expect(connect({ url: "unix:///no/such" })).rejects.toThrow(/--listen runs there/);
  await expect(connect({ url: (await proxy(url, () => false)).url, handshakeTimeoutMs: 100 })).rejects.toMatchObject({
    code: "request_timeout",
  });
  await expect(connect({ url, codexHome: "/" })).rejects.toThrow("cannot go with url");
});

test("plain ws to another machine needs an opt-in", () => {
  for (const host of ["localhost", "127.0.0.9", "[::1]", "0x7f.1"])
    expect(parseAddress(`ws://${host}:1`).onThisMachine).toBe(true);
  for (const host of ["host.invalid", "127.0.0.1.invalid", "localhost@host.invalid"]) {
    expect(() => parseAddress(`ws://${host}:1`)).toThrow("allowInsecure");
    expect(parseAddress(`ws://${host}:1`, true).onThisMachine).toBe(false);
  }
  expect(parseAddress("wss://me:secret@host.invalid/codex?key=secret").name).toBe("wss://host.invalid/codex");
  expect(() => parseAddress("http://localhost")).toThrow("url must be");
});

test("a message past Codex's frame limit is split, and one past its message limit fails alone", async () => {
  const made = await home();
  const codex = closing(await connect({ url: (await listening(made)).url }));
  const path = join(made.cwd, "big");
  await codex.request("fs/writeFile", { path, dataBase64: "AAAA".repeat(5_000_000) });
  expect(statSync(path).size).toBe(15_000_000);
  await expect(codex.request("fs/writeFile", { path, dataBase64: "A".repeat(2 ** 26) })).rejects.toMatchObject({
    code: "frame_too_large",
  });
  expect((await codex.request("thread/loaded/list", {})).data).toEqual([]);
});

test("a link that stops answering pings is given up", async () => {
  const { url } = await proxy((await listening(await home())).url, undefined, { autoPong: false });
  const codex = closing(await connect({ url, keepAliveMs: 1000 }));
  expect((await codex.closed).message).toContain("no answer to a ping");
});

test("another client's turn is neither stopped nor answered by a resume", async () => {
  const [asked, held] = [gate(), gate()];
  const made = await home([shell("true", { escalate: true }), [stall(held.promise), "Theirs"], "Ours"]);
  const { url } = await listening(made);
  const [theirs, ours] = [closing(await connect({ url })), closing(await connect({ url }))];
  theirs.onRequest("item/commandExecution/requestApproval", () => new Promise(asked.open));
  const { thread } = await theirs.request("thread/start", {
    cwd: made.cwd,
    approvalPolicy: "on-request",
    sandbox: "read-only",
  });
  await theirs.request("turn/start", { threadId: thread.id, input: [{ type: "text", text: "Go" }] });
  const answer = await asked.promise;

  const turn = (await ours.resumeThread(thread.id, { approve: () => false, isolate: false })).send("Next");
  await ours.request("thread/loaded/list", {});
  answer({ decision: "accept" });
  held.open();
  expect((await turn.outcome).text).toBe("Ours");
  expect(made.model.requests[1].toolOutput).toContain("exited with code 0");
});
