import { createBridge } from "@codex-harness/bridge";
import { shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { closing, gate, home } from "../../../../test/support.js";
import { recording } from "../../../../test/tracing.js";

test("a guard's approval, a steered message and a failed delivery are spans, and hold no text", async () => {
  const [{ tracer, inSpan, paths, named, allText }, steered] = [recording(), gate()];
  const { codexHome, cwd, model } = await home([shell("echo PRIVATE"), [stall(steered.promise), "PRIVATE"], "PRIVATE"]);
  const onTraffic = ({ message }) => message.method === "turn/steer" && steered.open();
  const bridge = closing(
    await createBridge({
      codex: { codexHome, tracer, onTraffic },
      cwd,
      logger: { warn() {} },
      steerQuietMs: 1,
      hooks: { beforeToolCall: () => ({ requireApproval: "PRIVATE" }) },
      host: { approve: () => "allow-once", deliver: () => Promise.reject(new Error("PRIVATE")) },
    }),
  );
  const chat = bridge.conversation("room");
  const first = inSpan("first", () => chat.send("PRIVATE"));
  // Not before the command has run, which a newer Codex cuts short for a steered message.
  await model.request(1);
  await Promise.all([first, inSpan("second", () => chat.send("PRIVATE too"))]);
  expect(paths()).toEqual(
    expect.arrayContaining([
      "first > send > invoke_agent codex > ask approval",
      "first > send > deliver",
      "first > send > invoke_agent codex > execute_tool shell",
      "first > send > wait_in_line",
      "second > send > wait_in_line",
    ]),
  );
  expect(named("deliver").status.code).toBe(2);
  expect(allText()).not.toContain("PRIVATE");
});
