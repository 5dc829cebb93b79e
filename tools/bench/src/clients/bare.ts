// The floor: it splits lines and calls JSON.parse, and checks nothing.
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Open, Target } from "./client.js";

export async function bareConnection({ codexPath, codexHome }: Target) {
  const env = { ...process.env, CODEX_HOME: codexHome };
  const child = spawn(codexPath, ["app-server"], { env, stdio: ["pipe", "pipe", "ignore"] });
  const calls = new Map<number, (result: never) => void>();
  const turns = new Map<string, { streamed: number; whole: number; done(length: number): void }>();
  let nextId = 0;
  let rest = "";

  child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() as string;
    for (const line of lines) {
      const { id, method, params, result } = JSON.parse(line);
      const turn = method && turns.get(params.threadId);
      if (!method) calls.get(id)?.(result as never);
      else if (method === "item/agentMessage/delta") turn.streamed += params.delta.length;
      else if (method === "item/completed") turn.whole = params.item.text?.length;
      else if (method === "turn/completed") turn.done(turn.streamed || turn.whole);
    }
  });

  const request = <Result>(method: string, params: object): Promise<Result> =>
    new Promise((resolve) => {
      calls.set(++nextId, resolve);
      child.stdin.write(`${JSON.stringify({ id: nextId, method, params })}\n`);
    });
  await request("initialize", { clientInfo: { name: "bare", version: "1" }, capabilities: { experimentalApi: true } });
  return { request, turns, close: async () => void (await once(child.stdin.end() && child, "exit")) };
}

export const open: Open = async (target) => {
  const { request, turns, close } = await bareConnection(target);
  return {
    close,
    async thread() {
      const params = { cwd: target.cwd, sandbox: "read-only", approvalPolicy: "never" };
      const { thread } = await request<{ thread: { id: string } }>("thread/start", params);
      return (text) =>
        new Promise((done) => {
          turns.set(thread.id, { streamed: 0, whole: 0, done });
          void request("turn/start", { threadId: thread.id, input: [{ type: "text", text }] });
        });
    },
  };
};
