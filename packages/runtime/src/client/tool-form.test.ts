import { tool } from "@codex-harness/runtime";
import { callTool } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { logger, realThread } from "../../../../test/support.js";

const named = (name) => tool({ name, description: "Tells", input: { type: "object" }, run: () => `Ran ${name}` });
const tools = [named("weather"), named("view_image")];

test("a model that the catalog lacks gets plain functions, which serve any model later", async () => {
  const [judged, log] = [[], logger()];
  const options = { tools, hooks: { beforeToolCall: ({ kind, name }) => void judged.push(`${kind} ${name}`) } };
  const { thread, codex, cwd, model } = await realThread(({ prompt, toolOutput }) => toolOutput ?? callTool(prompt), {
    config: { model: "llama" },
    habits: { plainFunctionsOnly: true },
    thread: options,
    connect: { logger: log },
  });
  const answer = async (on, name) => (await on.send(name).outcome).text;
  expect(await answer(thread, "weather")).toBe("Ran weather");
  expect(await answer(thread, "host_view_image")).toBe("Ran view_image");
  await thread.close();
  const resumed = await codex.resumeThread(thread.id, { ...options, model: "gpt-5.5" });
  expect(await answer(resumed, "weather")).toBe("Ran weather");
  expect(judged).toEqual(["host weather", "host view_image", "host weather"]);
  expect(JSON.stringify(model.requests.at(-1).messages)).not.toContain("in the namespace");

  const known = await codex.startThread({ cwd, tools, model: "gpt-5.5" });
  expect((await known.send("weather").outcome).error.message).toContain("No plain function is named weather");
  await codex.resumeThread(known.id, { tools });
  expect(log.lines.join()).toContain("has its tools in namespaces");
});
