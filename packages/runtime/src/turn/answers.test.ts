import { expect, test } from "vitest";
import { AnswerPicker } from "./answers.js";

test.each([
  ["partial_answer", ["First", "Last"]],
  [null, ["Last"]],
])("a message with the phase %s before further work gives the answers %j", (phase, expected) => {
  const answers = new AnswerPicker();
  const items = [
    { type: "agentMessage", text: "First", phase },
    { type: "commandExecution" },
    { type: "agentMessage", text: "Last", phase: "final_answer" },
  ];
  for (const item of items) answers.hear({ type: "itemCompleted", item });
  expect(answers.takeAtEnd().map(({ text }) => text)).toEqual(expected);
});
