import { PassThrough, Writable } from "node:stream";
import { PINNED_PROTOCOL } from "@codex-harness/protocol";
import { Connection, streamChannel } from "@codex-harness/transport";
import { afterEach, describe, expect, test, vi } from "vitest";
import { closing, gate, logger } from "../../../../test/support.js";

afterEach(() => void vi.useRealTimers());

/** A connection over two streams, with the test as the server. */
function pair({ maxFrameBytes, ...options } = {}) {
  const input = new PassThrough();
  const sent = [];
  let arrived = gate();
  const output = new Writable({
    write(chunk, _, done) {
      sent.push(JSON.parse(chunk));
      arrived.open();
      arrived = gate();
      done();
    },
  });
  const connection = closing(new Connection(streamChannel({ input, output, maxFrameBytes }), options));
  const send = (...frames) => input.write(frames.map((frame) => `${JSON.stringify(frame)}\n`).join(""));
  const nth = async (index) => {
    while (!sent[index]) await arrived.promise;
    return sent[index];
  };
  /** Resolves when all that was sent before has been handled. */
  const barrier = async () => {
    send({ id: "barrier", method: "barrier" });
    while (!sent.some(({ id }) => id === "barrier")) await arrived.promise;
    sent.splice(
      sent.findIndex(({ id }) => id === "barrier"),
      1,
    );
  };
  return { connection, input, sent, send, nth, barrier };
}

const APPROVAL = "item/commandExecution/requestApproval";
const DECLINE = { id: 0, result: { decision: "decline" } };

describe("requests", () => {
  test("go out in order and take replies in any order", async () => {
    const { connection, send, nth } = pair();
    const calls = [connection.request("thread/list", {}), connection.requestUnchecked("later/method")];
    const [first, second] = [await nth(0), await nth(1)];
    expect([first.method, second.method]).toEqual(["thread/list", "later/method"]);
    send({ id: second.id, result: null }, { id: first.id, result: { data: [] } });
    expect(await Promise.all(calls)).toEqual([{ data: [] }, null]);
  });

  test.each([
    ["thread/start", { sandbx: "read-only" }, "/sandbx is not a known field"],
    ["turn/start", { threadId: "t", input: [{ type: "text", text: 1 }] }, "/input/0/text must be string"],
    ["thread/list", { limit: 1n }, "BigInt"],
  ])("of a wrong shape fail before the write: %s", async (method, params, message) => {
    const { connection, sent } = pair();
    const error = await connection.request(method, params).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "invalid_params", message: expect.stringContaining(message) });
    expect(sent).toEqual([]);
  });

  test("fail alone when the reply lacks what is needed", async () => {
    const { connection, send, nth } = pair();
    const call = connection.request("thread/list", {});
    send({ id: (await nth(0)).id, result: {} });
    await expect(call).rejects.toMatchObject({ code: "invalid_reply", details: { missing: ["data"] } });
    expect(connection.signal.aborted).toBe(false);
  });

  test("end at their deadline or on abort, and then free their place", async () => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const { connection, nth, sent } = pair({ maxInFlight: 1 });
    const stop = new AbortController();
    const codeOf = (method, options) => connection.requestUnchecked(method, {}, options).catch(({ code }) => code);
    const calls = [codeOf("slow"), codeOf("aborted", { signal: stop.signal }), codeOf("last", { timeoutMs: Infinity })];
    await nth(0);
    stop.abort();
    await vi.advanceTimersByTimeAsync(60_000);
    expect({ slow: await calls[0], aborted: await calls[1] }).toEqual({ slow: "request_timeout", aborted: "aborted" });
    expect(sent.map(({ method }) => method)).toEqual(["slow", "last"]);
  });

  test("wait beyond the cap, except an interrupt", async () => {
    const { connection, nth, sent } = pair();
    for (let count = 0; count < 100; count++) connection.requestUnchecked("work").catch(() => {});
    connection.request("turn/interrupt", { threadId: "t", turnId: "u" }).catch(() => {});
    expect((await nth(64)).method).toBe("turn/interrupt");
    expect(sent).toHaveLength(65);
  });

  test.each([
    [2, "done"],
    [6, "overloaded"],
  ])("that meet %i overloads end as %s", async (overloads, expected) => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const { connection, nth, send, sent, barrier } = pair();
    const call = connection.requestUnchecked("work").catch(({ code }) => code);
    for (let attempt = 0; attempt < overloads; attempt++) {
      send({ id: (await nth(attempt)).id, error: { code: -32001, message: "Server overloaded; retry later." } });
      await barrier();
      expect(sent).toHaveLength(attempt + 1);
      await vi.advanceTimersByTimeAsync(3000);
    }
    send({ id: sent[0].id, result: "done" });
    expect(await call).toBe(expected);
  });

  test("replace half a surrogate pair, and leave text that only looks like one", async () => {
    const { connection, nth } = pair();
    connection.requestUnchecked("say", ["a\ud83d", "\\ud83d 😀"]).catch(() => {});
    expect((await nth(0)).params).toEqual(["a\ufffd", "\\ud83d 😀"]);
  });

  test("are all rejected with the first cause when the stream ends", async () => {
    const { connection, input } = pair({ maxInFlight: 1 });
    const calls = [1, 2].map(() => connection.requestUnchecked("work").catch((error) => error));
    input.destroy(new Error("cable cut"));
    const cause = await connection.closed;
    expect(cause).toMatchObject({ code: "connection_closed", cause: { message: "cable cut" } });
    expect(await Promise.all(calls)).toEqual([cause, cause]);
    await expect(connection.request("account/logout")).rejects.toBe(cause);
  });
});

test("nothing is written under backpressure", async () => {
  const first = gate();
  const output = new Writable({ highWaterMark: 1, write: (chunk, _, done) => first.open({ chunk, done }) });
  const connection = closing(new Connection(streamChannel({ input: new PassThrough(), output })));
  for (const method of ["one", "two"]) connection.requestUnchecked(method).catch(() => {});
  const { chunk, done } = await first.promise;
  await new Promise(setImmediate);
  expect(output.writableLength).toBe(chunk.length);
  const second = new Promise((resolve) => {
    output._write = resolve;
  });
  done();
  expect(JSON.parse(await second).method).toBe("two");
});

test("web streams carry a connection too", async () => {
  const loop = new TransformStream({
    transform(chunk, out) {
      out.enqueue(Buffer.from(`{"id":${JSON.parse(Buffer.from(chunk)).id},"result":"pong"}\n`));
    },
  });
  const connection = closing(new Connection(streamChannel({ input: loop.readable, output: loop.writable })));
  expect(await connection.requestUnchecked("ping")).toBe("pong");
});

test("a listener that throws or rejects harms nobody, and its secret is not logged", async () => {
  const log = logger();
  const { connection, send, barrier } = pair({ logger: log });
  const heard = [];
  connection.onNotification("warning", () => {
    throw new Error("bad key sk-abcdefghijklmnop");
  });
  connection.onNotification("warning", () => Promise.reject(new Error("later")));
  const remove = connection.onNotification("warning", ({ message }) => heard.push(message) === 2 && remove());
  send(...["a", "b", "c"].map((message) => ({ method: "warning", params: { message } })));
  await barrier();
  expect(heard).toEqual(["a", "b"]);
  expect(log.lines).toContain("error: A listener failed: bad key [redacted]");
});

describe("a server request gets one reply", () => {
  test.each([
    ["is missing", undefined],
    ["throws", () => Promise.reject(new Error("no"))],
    ["answers in a wrong shape", () => ({ decision: "yes" })],
    ["never returns", () => new Promise(() => {})],
  ])("a refusal, when its handler %s", async (name, handler) => {
    const { connection, send, nth, sent, barrier } = pair({ answerTimeoutMs: name === "never returns" ? 20 : 60_000 });
    if (handler) connection.onRequest(APPROVAL, handler);
    send({ id: 0, method: APPROVAL, params: {} });
    await nth(0);
    await barrier();
    expect(sent).toEqual([DECLINE]);
  });

  test("from the first handler that answers", async () => {
    const { connection, send, nth } = pair();
    for (const answer of [undefined, { decision: "accept" }, { decision: "cancel" }]) {
      connection.onRequest(APPROVAL, () => answer);
    }
    send({ id: 0, method: APPROVAL, params: {} });
    expect(await nth(0)).toEqual({ id: 0, result: { decision: "accept" } });
  });

  test("a refusal, when its turn ends first", async () => {
    const { connection, send, nth } = pair();
    const asked = gate();
    connection.onRequest(APPROVAL, (_, { signal }) => new Promise(() => asked.open(signal)));
    send({ id: 0, method: APPROVAL, params: { turnId: "u" } });
    const signal = await asked.promise;
    send({ method: "turn/completed", params: { turn: { id: "u" } } });
    expect(await nth(0)).toEqual(DECLINE);
    expect(signal.aborted).toBe(true);
  });

  test("a refusal, when it is too large to read", async () => {
    const { send, nth } = pair({ maxFrameBytes: 1000 });
    send({ method: APPROVAL, id: 0, params: { command: "x".repeat(2000) } });
    expect(await nth(0)).toEqual(DECLINE);
  });

  test.each([42, null, {}])("-32600, when its method is %j", async (method) => {
    const { send, nth } = pair();
    send({ id: "odd", method });
    expect(await nth(0)).toMatchObject({ id: "odd", error: { code: -32600 } });
  });
});

describe("a method that is lacking", () => {
  const refusal = (name, known) => ({
    code: -32600,
    message: `Invalid request: unknown variant \`${name}\`, expected one of ${known.map((one) => `\`${one}\``).join(", ")}`,
  });

  test("in the protocol is unsupported, and is not sent", async () => {
    const { connection, sent } = pair();
    const expected = { code: "unsupported", message: expect.stringContaining("requestUnchecked") };
    await expect(connection.request("thread/nope", {})).rejects.toMatchObject(expected);
    expect(sent).toEqual([]);
  });

  test("is told apart from a bad value, even one with the method's name", async () => {
    const { connection, send, nth } = pair();
    const call = connection.requestUnchecked("some/method", {});
    send({ id: (await nth(0)).id, error: refusal("some/method", ["low", "high"]) });
    await expect(call).rejects.toMatchObject({ code: "rpc_error" });
  });

  test("is found by one question to the server, which is asked again only if it failed", async () => {
    const { connection, send, nth, sent } = pair();
    const failing = connection.supports("a/b");
    send({ id: (await nth(0)).id, error: { code: -32603, message: "Not now" } });
    await expect(failing).rejects.toMatchObject({ code: "rpc_error" });

    const asking = connection.supports("a/b");
    const { id, method } = await nth(1);
    send({ id, error: refusal(method, ["initialize", "a/b"]) });
    expect({ known: await asking, prefix: await connection.supports("a") }).toEqual({ known: true, prefix: false });
    expect(sent.map((frame) => frame.method)).toEqual([method, method]);
  });
});

describe("with another protocol", () => {
  // It has lost all but two methods, and those have taken the shapes of others.
  const { clientRequest, serverRequest } = PINNED_PROTOCOL.methods;
  const protocol = {
    version: "9.0.0",
    methods: {
      clientRequest: { "thread/read": clientRequest["thread/name/set"] },
      serverRequest: { [APPROVAL]: serverRequest["item/tool/requestUserInput"] },
      notification: {},
    },
  };

  test("the connection takes the fields of both, and the typed calls those of that protocol alone", async () => {
    const { connection, nth } = pair({ protocol });
    const typed = connection.typedBy(protocol);
    const params = { threadId: "t", includeTurns: true, name: "New" };
    const failureOf = (call) => call.catch(({ code, details }) => `${code} ${details.path ?? details.method}`);
    expect({
      oldField: await failureOf(typed.request("thread/read", params)),
      oldMethod: await failureOf(typed.request("thread/list", {})),
      badNewField: await failureOf(connection.request("thread/read", { ...params, name: 1 })),
      fieldOfNeither: await failureOf(connection.request("thread/read", { ...params, colour: "red" })),
    }).toEqual({
      oldField: "invalid_params /includeTurns",
      oldMethod: "unsupported thread/list",
      badNewField: "invalid_params /name",
      fieldOfNeither: "invalid_params /colour",
    });

    void failureOf(connection.request("thread/read", params));
    void failureOf(connection.request("thread/list", {}));
    expect(await nth(0)).toMatchObject({ method: "thread/read", params });
    expect(await nth(1)).toMatchObject({ method: "thread/list" });
  });

  test("a typed handler's answer must fit it, and drift is measured from it", async () => {
    const drifts = [];
    const { connection, send, nth } = pair({ protocol, onDrift: (drift) => drifts.push(drift) });
    const answers = [{ decision: "accept" }, { answers: {} }];
    connection.typedBy(protocol).onRequest(APPROVAL, () => answers.shift());
    send({ method: "thread/closed", params: { threadId: "t" } }, { id: 0, method: APPROVAL, params: {} });
    expect(await nth(0)).toEqual(DECLINE);
    send({ id: 1, method: APPROVAL, params: {} });
    expect(await nth(1)).toEqual({ id: 1, result: { answers: {} } });
    expect(drifts[0]).toMatchObject({ kind: "unknown-method", method: "thread/closed" });
  });

  test("the generated module, given in place of its export, is refused", () => {
    expect(() => pair({ protocol: { protocol } })).toThrow(/Give the export named protocol/);
  });
});
