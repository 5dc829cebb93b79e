// The fixtures of a cut turn hold the same day of one conversation. "Zero" came before a reset, and "One" has an answer
// that was never delivered. "Two" called a tool and was waiting for an approval when its host was killed. "Three" waits.
import { createBridge, tool } from "@codex-harness/bridge";
import { callTool } from "@codex-harness/testing";
import { expect, onTestFinished, vi } from "vitest";
import { closing, home } from "../support.js";

/** Starts a bridge on such a store, in a Codex home that has never seen it, and checks what holds for every format. */
export async function takeUp(store) {
  // Its ids and replies must not have expired.
  const [real, shift] = [Date.now.bind(Date), Date.parse("2026-12-31T08:00Z") - Date.now()];
  const clock = vi.spyOn(Date, "now").mockImplementation(() => real() + shift);
  onTestFinished(() => clock.mockRestore());
  let callsAgain = true;
  const { codexHome, model } = await home(({ prompt, toolOutputs }) => {
    const isCutTurn = prompt.endsWith("Two") || toolOutputs.includes("Sunny in Oslo");
    if (!callsAgain || !isCutTurn) return "Done";
    callsAgain = false;
    return callTool("host.weather", { city: "Oslo" });
  });
  const [run, delivered, ends, notices] = [vi.fn(() => "Rain"), [], [], []];
  const input = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
  const tools = [tool({ name: "weather", description: "Tells the weather in a city", input, run })];
  const host = {
    deliver: (id, reply) => id === "room" && delivered.push(reply),
    onOutcome: (id, end) => id === "room" && ends.push(end),
    onNotice: (notice) => notices.push(notice),
  };
  const bridge = closing(await createBridge({ store, tools, host, codex: { codexHome }, queueMode: "followup" }));
  const chat = bridge.conversation("room");

  expect(await chat.send("Again", { id: "one" })).toMatchObject({ text: "Re: One" });
  for (const id of ["two", "three"]) expect(await chat.outcome(id), id).toMatchObject({ status: "completed" });
  const named = (ids) => ids.filter((id) => ["one", "two", "three"].includes(id));
  await expect.poll(() => named(delivered.flatMap(({ inReplyTo }) => inReplyTo))).toEqual(["one", "two", "three"]);
  await expect.poll(() => named(ends.flatMap(({ messageIds }) => messageIds))).toEqual(["one", "two", "three"]);
  const asked = (await chat.transcript()).entries.flatMap(({ type, text }) => (type === "user" ? text.split("\n")[0] : []));
  expect(asked.slice(0, 4)).toEqual(["Zero", "One", "Two", "Three"]);
  expect(callsAgain).toBe(false);
  expect(notices.map(({ type }) => type)).toContain("decisionExpired");
  return { bridge, chat, model, run, notices };
}
