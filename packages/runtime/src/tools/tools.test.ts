import { run, tool } from "@codex-harness/runtime";
import { callTool } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { gate, home, MODELS, realThread } from "../../../../test/support.js";

const weather = (changes) =>
  tool({
    name: "weather",
    description: "Tells the weather",
    input: z.object({ city: z.string() }),
    run: ({ city }) => `Sunny in ${city}`,
    ...changes,
  });
const call = (city = "Oslo") => callTool("host.weather", { city });
const echo = ({ toolOutput }) => toolOutput;

describe.each(MODELS)("tools on a plain thread, on %s", (_, kind) => {
  test("work in run, and the model is told of them", async () => {
    const { codexHome, cwd, model } = await home(
      [call(), callTool("host_direct.clock"), ({ toolOutputs }) => toolOutputs.join()],
      kind,
    );
    const clock = tool({
      name: "clock",
      description: "The time",
      direct: true,
      input: z.object({}),
      run: () => "Noon",
    });
    expect((await run("Go", { codexHome, cwd, tools: [weather(), clock] })).text).toBe("Sunny in Oslo,Noon");
    expect(JSON.stringify(model.requests[0].messages)).toContain("namespace host: weather");
  });

  test("are checked and timed, also after a resume", async () => {
    const tools = [weather({ timeoutMs: 20, run: () => new Promise(() => {}) })];
    const { codex, thread } = await realThread([call(7), echo, call(), echo], { ...kind, thread: { tools } });
    expect((await thread.send("Go").outcome).text).toMatch(/failed: The arguments are not valid at #\/city/);
    await thread.close();
    expect((await (await codex.resumeThread(thread.id, { tools })).send("Go").outcome).text).toContain(
      "took over 20 ms",
    );
  });

  test("are aborted by an interrupt", async () => {
    const running = gate();
    const tools = [weather({ run: (_, context) => new Promise(() => running.open(context)) })];
    const { thread } = await realThread([call()], { ...kind, thread: { tools } });
    const turn = thread.send("Go");
    const { signal, conversationId } = await running.promise;
    await turn.interrupt();
    expect({ aborted: signal.aborted, conversationId }).toEqual({ aborted: true, conversationId: thread.id });
  });
});
