import { expect, test } from "vitest";
import { Duties } from "./duties.js";

const naming = (tool) => ({
  method: "item/completed",
  params: { threadId: "root", item: { type: "collabAgentToolCall", tool, receiverThreadIds: ["child"] } },
});
const started = { method: "turn/started", params: { threadId: "child" } };

test.each([
  ["before", [started, naming("spawnAgent")], []],
  ["a turn after", [naming("spawnAgent")], [started]],
])("a sub-agent that starts %s its spawn is reported acts for the turn that set it to work", (_, early, late) => {
  const duties = new Duties("root");
  const during = (duty, notifications) => {
    duties.current = duty;
    for (const notification of notifications) duties.hear(notification);
    return duties.of("child");
  };
  expect([during("Ann", early), during("Bob", late), during("Cy", [started])]).toEqual(["Ann", "Ann", "Cy"]);
});
